"""The sandbox's helper process: `python _helper.py NATIVE_MODULE GPU_UUID`.

It loads the native module by its path and nothing else, so it starts in milliseconds.
"""

import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

if __name__ == "__main__":
    loader = ExtensionFileLoader("_native", sys.argv[1])
    native = loader.create_module(ModuleSpec("_native", loader, origin=sys.argv[1]))
    loader.exec_module(native)
    native.serve(sys.argv[2])
