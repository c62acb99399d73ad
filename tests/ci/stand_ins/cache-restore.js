// Stands in for actions/cache/restore.
const cache = require("@actions/cache");
const core = require("@actions/core");

cache
  .restoreCache(core.getMultilineInput("path"), core.getInput("key"), core.getMultilineInput("restore-keys"))
  .then((key) => {
    core.info(key ? `restored ${key}` : "restored nothing");
    core.setOutput("cache-matched-key", key || "");
    process.exit();
  }, core.setFailed);
