// Stands in for actions/cache/save, which only warns if it has nothing to save.
const cache = require("@actions/cache");
const core = require("@actions/core");

cache
  .saveCache(core.getMultilineInput("path"), core.getInput("key"))
  .catch((error) => core.info(error.message))
  .then(() => process.exit());
