"""Makes matplotlib fall back on a font for Chinese, Japanese and Korean, whichever style or font a cell has chosen."""

import importlib.machinery
import sys

CJK_FONT = "/usr/share/fonts/truetype/wqy/wqy-microhei.ttc"


def add_fallback(font_manager):
    """No setting would last: seaborn's themes and matplotlib's styles replace the list of fonts."""
    if find := getattr(font_manager.FontManager, "_find_fonts_by_props", None):
        font_manager.FontManager._find_fonts_by_props = lambda *args, **options: [*find(*args, **options), CJK_FONT]


class OnImport:
    """matplotlib is slow to import, so this waits until a cell does."""

    def find_spec(self, name, path, target=None):
        spec = name == "matplotlib.font_manager" and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), add_fallback(module))
        return spec


def fall_back_on_cjk_font():
    sys.meta_path.insert(0, OnImport())
