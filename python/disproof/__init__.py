"""The names of a sketch, for editors and type checkers. The `disproof` command runs sketches; Python does not."""


def __getattr__(name: str) -> object:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    raise ImportError("Python does not run a sketch. Run: disproof check FILE.py")
