import filecmp
import sys

sys.exit(not filecmp.cmp(*sys.argv[1:], shallow=False))
