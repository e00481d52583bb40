import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["vendor"] },
  js.configs.recommended,
  {
    files: ["src/**"],
    languageOptions: { globals: { ...globals.browser, dagre: "readonly" } },
    rules: {
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "insertAdjacentHTML" }],
      // The modules are joined into one script by dropping their import lines.
      "no-restricted-syntax": [
        "error",
        { selector: "ImportDeclaration > :not(ImportSpecifier, Literal)", message: "Import by name." },
        { selector: "ExportDefaultDeclaration", message: "Export by name." },
      ],
    },
  },
  { files: ["test/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
