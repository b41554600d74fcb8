// For `make lint`, which says where the packages are.
module.exports = [
  require("@eslint/js").configs.recommended,
  {
    rules: {
      "no-undef": "off",  // tsc checks the page's names, and a test fails on its own.
      "eqeqeq": "error",
      "no-var": "error",
      "prefer-const": "error",
      // The cluster's names and messages go into the page as text only.
      "no-restricted-properties": ["error", {property: "innerHTML"}, {property: "outerHTML"}, {property: "insertAdjacentHTML"}],
    },
  },
];
