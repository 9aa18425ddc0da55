"""usage: make_wheel.py FOLDER NAME VERSION PYTHON FILE..."""

import base64
import glob
import hashlib
import os
import platform
import sys
import zipfile

folder, name, version, python, *paths = sys.argv[1:]
python = "cp" + python.replace(".", "")
tag = "%s-%s%s-linux_%s" % (python, python, "m" if python in ("cp36", "cp37") else "", platform.machine())
info = "%s-%s.dist-info/" % (name, version)

files = {"tensorflow/" + os.path.basename(path): open(path, "rb").read() for path in paths}
files["tensorflow/version.py"] = ("__version__ = %r\n" % version).encode()
metadata = "Metadata-Version: 2.1\nName: %s\nVersion: %s\nSummary: A miniature, not TensorFlow\n" % (name, version)
setup = {"REQUIRED_PACKAGES": ["numpy (>=1.12.1)"]}
for script in glob.glob(os.path.join(os.path.dirname(__file__), "setup.py*")):
    exec(open(script).read(), setup)
metadata += "".join("Requires-Dist: %s\n" % requirement for requirement in setup["REQUIRED_PACKAGES"])
files[info + "METADATA"] = metadata.encode()
files[info + "WHEEL"] = ("Wheel-Version: 1.0\nGenerator: miniature\nRoot-Is-Purelib: false\nTag: %s\n" % tag).encode()
record = "".join(
    "%s,sha256=%s,%d\n" % (path, base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("="), len(data))
    for path, data in files.items()
)
files[info + "RECORD"] = (record + info + "RECORD,,\n").encode()

os.makedirs(folder, exist_ok=True)
with zipfile.ZipFile(os.path.join(folder, "%s-%s-%s.whl" % (name, version, tag)), "w", zipfile.ZIP_DEFLATED) as wheel:
    for path, data in files.items():
        wheel.writestr(path, data)
