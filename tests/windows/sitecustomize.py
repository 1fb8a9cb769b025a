"""Ways round Wine's faults, for every Python that .ci/windows starts. None of this belongs in the product."""

import os
import sys

# The Linux side must be able to read what the tests write.
if scratch := os.environ.get("SHEETEVOLVE_SCRATCH"):
    os.environ["TMP"] = os.environ["TEMP"] = scratch

# Wine has no CopyFile2. Without it, shutil copies by reading and writing.
if hasattr(winapi := sys.modules.get("_winapi") or __import__("_winapi"), "CopyFile2"):
    del winapi.CopyFile2

# Qt aborts when it asks Wine for the desktop's colours.
if "gui" in sys.orig_argv:
    from PySide6.QtGui import QGuiApplication

    QGuiApplication.setDesktopSettingsAware(False)
