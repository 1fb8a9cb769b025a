"""Many runs: planning them, running them anywhere, and summing them up."""
