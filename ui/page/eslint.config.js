// The type check knows the browser's names, so it is the one to find undefined ones.
import js from "@eslint/js";

export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error" } }];
