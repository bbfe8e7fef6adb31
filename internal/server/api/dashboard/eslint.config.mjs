// The rules, and the packages, are those of the project's TypeScript.
import { fileURLToPath } from "node:url";
import rules from "../../../../apps/bank-js/eslint.config.js";

export default [
  ...rules.map((config) => (config.files ? { ...config, files: ["static/*.js"] } : config)),
  { languageOptions: { parserOptions: { tsconfigRootDir: fileURLToPath(new URL(".", import.meta.url)) } } },
];
