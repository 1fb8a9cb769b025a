from tests.excel.calc import UNDER_WINE

collect_ignore_glob = [] if UNDER_WINE else ["test_*.py"]
