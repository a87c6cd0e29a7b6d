import { CODE_INTERPRETER_PORT } from "../../../envd/code-interpreter/protocol.ts";
import { TOOLS_MOUNT } from "../../../envd/wire.ts";
import { BASE_PACKAGES, CONFIGURE_COMMON } from "./base.ts";
import type { TemplateRecipe } from "./recipe.ts";

const DATA_SCIENCE_PACKAGES = [
  // Chinese, Japanese and Korean in 5 MB, for charts.
  "fonts-wqy-microhei",
  "python3-ipykernel",
  "python3-matplotlib",
  "python3-openpyxl",
  "python3-pandas",
  "python3-requests",
  "python3-seaborn",
  "python3-sklearn",
];

// Otherwise matplotlib indexes the fonts on its first import, and says so in the user's output.
const INDEX_FONTS = "env -i HOME=/root python3 -c 'import matplotlib.font_manager'";

export const CODE_INTERPRETER: TemplateRecipe = {
  name: "code-interpreter-v1",
  vcpus: 2,
  memoryMiB: 1024,
  startCommand: `${TOOLS_MOUNT}/code-interpreter/start`,
  readyCommand: `curl --silent --fail http://127.0.0.1:${CODE_INTERPRETER_PORT}/health`,
  root: {
    variant: "apt",
    packages: [...BASE_PACKAGES, ...DATA_SCIENCE_PACKAGES],
    configure: CONFIGURE_COMMON + INDEX_FONTS,
  },
};
