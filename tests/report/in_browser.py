#!/usr/bin/env python3
"""Runs the tests that need a browser, in one start of it.

Usage: in_browser.py --chromium|--firefox [TEST...]"""

import sys

import answers
import controls
import live
import pages
from reading import run_in_browser

if __name__ == "__main__":
    sys.exit(run_in_browser({**vars(pages), **vars(answers), **vars(controls), **vars(live)}))
