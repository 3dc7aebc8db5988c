"""Makes a process import the project from its own tree, whichever copy the environment has installed.

Both sides of a pair may share an environment, whose one copy would be compared with itself.
"""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

INSTALL_FOLDERS = {"site-packages", "dist-packages"}
OWN_FOLDER = ".bench-gate"
SOURCE_FOLDERS = ("src", "", "lib", "python")


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _is_installed(path: str) -> bool:
    return not INSTALL_FOLDERS.isdisjoint(path.split(os.sep))


def _has_compiled_code(package: str) -> bool:
    return any(name.endswith(tuple(EXTENSION_SUFFIXES)) for _, _, names in os.walk(package) for name in names)


def without_roots(name: str, settings: dict[str, Any]) -> str:
    """With the paths in it starting at the repository's root. One tree may be inside the other."""
    roots = sorted({settings[key] for key in ("root", "shown_as", "working_tree")}, key=len, reverse=True)
    spellings = (spelt for root in roots for spelt in (root, root.encode("unicode_escape").decode()))
    return re.sub("|".join(re.escape(root) + "/?" for root in spellings), "", name)


class OwnCode:
    """An import hook that stands before all others, and corrects what they find."""

    def __init__(self, root: str, working_tree: str, bytecode: str) -> None:
        self.root, self.working_tree = os.path.realpath(root), os.path.realpath(working_tree)
        self.bytecode, self.others_bytecode = bytecode, sys.pycache_prefix
        self.real_folders: dict[str, str] = {}
        projects = dict.fromkeys([os.getcwd(), self.root])
        self.sources = [os.path.join(project, folder) for project in projects for folder in SOURCE_FOLDERS]

    def install(self) -> None:
        # An editable install puts the working tree on the path.
        sys.path[:] = [self.moved(os.path.realpath(folder)) or folder for folder in sys.path]
        sys.meta_path.insert(0, self)

    def imported_too_early(self) -> list[str]:
        """The project's modules that were already loaded from another copy."""
        files = {name: getattr(module, "__file__", None) for name, module in sys.modules.items() if "." not in name}
        files.pop("__main__", None)
        return [name for name, file in files.items() if file and self.own_folder(name, self.real(file))]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec
        file = self.real(spec.origin)
        if path is None and (built := self.built_copy(name, file)):
            return built
        folder = self.own_folder(name, file)
        if folder is not None:
            spec = PathFinder.find_spec(name, [folder])
            if spec is None:
                raise ModuleNotFoundError(f"No module named {name!r} in this commit", name=name)
        # Python takes bytecode for fresh if its source has the same size and second. So the tree's is made anew
        # for each run, outside the tree. Loaders read this setting next, before the module imports anything.
        is_own = folder is not None or (_is_within(file, self.root) and not _is_installed(file))
        sys.pycache_prefix = self.bytecode if is_own else self.others_bytecode
        return spec

    def only_other_copy(self) -> str | None:
        """What to say if a package of this repository was imported from elsewhere, and none from here."""
        files = {name: getattr(module, "__file__", None) for name, module in sys.modules.items() if "." not in name}
        packages = {name: self.real(file) for name, file in files.items() if file and file.endswith("__init__.py")}
        installed = {name: file for name, file in packages.items() if _is_installed(file)}
        own = (name for name in packages if name not in installed and _is_within(packages[name], self.root))
        if any(not name.startswith(("test", "bench")) for name in own) or any(
            map(self.is_built_here, installed.values())
        ):
            return None
        for depth in ("*", "*/*"):
            for marker in glob.glob(os.path.join(glob.escape(self.root), depth, "*", "__init__.py")):
                folder, name = os.path.split(os.path.dirname(os.path.relpath(marker, self.root)))
                is_top = not os.path.exists(os.path.join(self.root, folder, "__init__.py"))
                if (
                    name in installed
                    and is_top
                    and not any(word in folder for word in ("test", "vendor", "build", "party"))
                ):
                    return (
                        f"imports the copy of {name} in {os.path.dirname(installed[name])}, and none of this "
                        f"repository's code; add {folder} to PYTHONPATH in the case's `env`"
                    )
        return None

    def package_of(self, path: str) -> str | None:
        """The root for this tree's sources, the package's folder for what is installed in it, and else nothing."""
        if not _is_within(path, self.root):
            return None
        parts = os.path.relpath(path, self.root).split(os.sep)
        ends = [place + 2 for place, part in enumerate(parts) if part in INSTALL_FOLDERS]
        return os.path.join(self.root, *parts[: max(ends, default=0)])

    def is_built_here(self, path: str) -> bool:
        """Whether it is in the folder that the builds written by `init` install into."""
        return _is_within(path, self.root) and OWN_FOLDER in os.path.relpath(path, self.root).split(os.sep)

    def built_copy(self, name: str, file: str) -> ModuleSpec | None:
        """Python and pytest put sources before an installed package, though they lack what its build made."""
        if not _is_within(file, self.root) or _is_installed(file) or self.is_built_here(file):
            return None
        spec = PathFinder.find_spec(name, [it for it in sys.path if self.is_built_here(os.path.realpath(it))])
        if spec is None or spec.origin is None:
            return None
        is_compiled = any(map(_has_compiled_code, spec.submodule_search_locations or ()))
        return spec if is_compiled or not _is_installed(spec.origin) else None

    def real(self, file: str) -> str:
        folder, name = os.path.split(file)
        if folder not in self.real_folders:
            self.real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self.real_folders[folder], name)

    def moved(self, path: str) -> str | None:
        """This tree's counterpart of a path among the working tree's sources."""
        if _is_within(path, self.root) or not _is_within(path, self.working_tree):
            return None
        moved = os.path.normpath(os.path.join(self.root, os.path.relpath(path, self.working_tree)))
        # What this tree links to, and the interpreter's own library, are nobody's sources.
        is_shared = os.path.realpath(moved) == path or _is_within(path, os.path.realpath(sys.base_prefix) + "/lib")
        return None if is_shared or _is_installed(path) else moved

    def own_folder(self, name: str, file: str) -> str | None:
        """Where to look for the module instead, if `file` is another copy of it."""
        is_package = os.path.basename(file).startswith("__init__.")
        place = os.path.dirname(file) if is_package else file
        if not _is_installed(file):
            return self.moved(os.path.dirname(place)) if self.moved(file) else None
        if self.is_built_here(file) or ("." in name and not self.is_in_namespace(name)):
            return None
        parents, _, last = name.rpartition(".")
        for source in self.sources:
            folder = os.path.join(source, *parents.split("."))
            if os.path.isfile(os.path.join(folder, os.path.join(last, "__init__.py") if is_package else last + ".py")):
                return folder if self.can_replace(name, place, os.path.join(folder, last)) else None
        return None

    @staticmethod
    def is_in_namespace(name: str) -> bool:
        return getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None) is None

    def can_replace(self, name: str, installed: str, source: str) -> bool:
        """Sources cannot stand in for a package that a build has added compiled modules to."""
        if not _has_compiled_code(installed) or _has_compiled_code(source):
            return True
        if self.root == self.working_tree or (_is_within(installed, self.root)):
            return False
        raise ImportError(
            f"{name} has compiled modules, and only the copy in {installed} has them; "
            "give the case a `build` that compiles them in each tree"
        )
