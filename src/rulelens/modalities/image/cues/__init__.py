"""What an image may have or lack: marks, concepts, tints and textures."""
