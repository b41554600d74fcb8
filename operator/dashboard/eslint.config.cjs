// For `make lint`, which says where the packages are.
module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: {sourceType: "script"},
    rules: {
      "no-undef": "off",  // tsc checks names, and knows the browser's.
      "eqeqeq": "error",
      "no-var": "error",
      "prefer-const": "error",
      // The cluster's names and messages go into the page as text only.
      "no-restricted-properties": ["error", {property: "innerHTML"}, {property: "outerHTML"}, {property: "insertAdjacentHTML"}],
    },
  },
];
