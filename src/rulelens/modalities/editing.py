"""What an audit or a repair does to samples."""


class Editor:
    pass
