"""What we are measured against, each written as a competent user would. They take our settings file."""

import os
import sys
from pathlib import Path

import yaml

_settings = yaml.safe_load(Path(sys.argv[1]).read_text())
BROKER, PREFIX = _settings["kafka"]["bootstrap_servers"], _settings["topics"]["prefix"]
FOLDER = os.environ["OXYCLINE_DATA_DIR"]
