"""Large neighbourhood search (Shaw, 1998): most genes are held, and the rest are solved for."""
