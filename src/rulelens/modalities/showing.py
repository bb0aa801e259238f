"""How samples are shown."""


class Viewer:
    pass
