# Written by loopty. Python runs this file at start-up, so that the code under test is that of TARGET even where an
# editable install or PYTHONPATH names one of SOURCES, which are other checkouts of the same repository.
import json
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "checkouts.json"), "rb") as file:
    CHECKOUTS = json.loads(file.read().decode("utf-8"))
TARGET, SOURCES = CHECKOUTS["target"], CHECKOUTS["sources"]


def inside(path, folder):
    return (path + os.sep).startswith(folder + os.sep)


def tracked(path, source):
    import subprocess

    with open(os.devnull, "w") as nowhere:
        command = ["git", "-C", source, "ls-files", "--error-unmatch", "--", path]
        return subprocess.call(command, stdout=nowhere, stderr=nowhere) == 0


def source_of(path):
    """Returns the other checkout that a resolved path is in, or None. Installed packages are in none."""
    installed = "site-packages" in path or "dist-packages" in path
    if installed or inside(path, TARGET) or inside(path, os.path.realpath(os.path.dirname(os.__file__))):
        return None
    return next((source for source in SOURCES if inside(path, source)), None)


def twin(path):
    """Returns the same path in TARGET. What git does not track has no twin, and stays where it is."""
    real = os.path.realpath(path)
    source = source_of(real)
    if source is None:
        return path

    moved = TARGET + real[len(source):]
    return moved if os.path.exists(moved) or tracked(real, source) else path


def redirect(finder):
    """Wraps the import hook of an editable install, which finds modules without sys.path."""
    import importlib.util

    find_spec = finder.find_spec

    def find_twin(name, path=None, target=None):
        spec = find_spec(name, path, target)
        if spec is None:
            return None

        folders = [twin(folder) for folder in spec.submodule_search_locations or []]
        if not spec.has_location:
            if folders:
                spec.submodule_search_locations = folders
            return spec

        origin = twin(spec.origin)
        if source_of(os.path.realpath(origin)):
            raise ImportError(
                "loopty: %s was built in another checkout (%s), so it would not test this one. "
                "Pass --setup with a command that builds and installs the project." % (name, origin)
            )
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            return None
        return importlib.util.spec_from_file_location(name, origin, submodule_search_locations=folders or None)

    finder.find_spec = staticmethod(find_twin) if isinstance(finder, type) else find_twin


def redirect_tables(module):
    """Rewrites the tables in which setuptools lists an install's folders. Namespace packages are found by them alone."""
    for name, path in getattr(module, "MAPPING", {}).items():
        module.MAPPING[name] = twin(path)
    for paths in getattr(module, "NAMESPACES", {}).values():
        paths[:] = [twin(path) for path in paths]


def main():
    sys.path[:] = [twin(entry) for entry in sys.path if entry != HERE]
    for finder in sys.meta_path:
        if "editable" in getattr(finder, "__module__", ""):
            redirect(finder)
            redirect_tables(sys.modules.get(finder.__module__))

    # This file has hidden any other of its name, which must run too.
    this = sys.modules.pop(__name__)
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        sys.modules[__name__] = this


main()
