"""extract.py IMAGE - unpack an image's Rock Ridge tree into the current folder, with pycdlib."""

import os
import sys

import pycdlib


def unpack(iso, folder):
    for child in iso.list_children(rr_path=folder or "/"):
        if child.is_dot() or child.is_dotdot():
            continue
        path = folder + "/" + child.rock_ridge.name().decode()
        if child.is_symlink():
            os.symlink(child.rock_ridge.symlink_path(), "." + path)
            continue
        if child.is_dir():
            os.mkdir("." + path)
            unpack(iso, path)
        else:
            iso.get_file_from_iso("." + path, rr_path=path)
        os.chmod("." + path, child.rock_ridge.get_file_mode() & 0o777)


image = pycdlib.PyCdlib()
image.open(sys.argv[1])
unpack(image, "")
