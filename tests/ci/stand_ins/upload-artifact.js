// Stands in for actions/upload-artifact, for a path that is one folder.
const fs = require("fs");
const path = require("path");
const core = require("@actions/core");
const { default: artifacts } = require("@actions/artifact");

const root = core.getInput("path");
const hidden = core.getInput("include-hidden-files") === "true";
const files = (fs.existsSync(root) ? fs.readdirSync(root, { recursive: true }) : [])
  .filter((name) => hidden || !/(^|\/)\./.test(name))
  .map((name) => path.join(root, name))
  .filter((file) => fs.statSync(file).isFile());
if (files.length) artifacts.uploadArtifact(core.getInput("name"), files, root).catch(core.setFailed);
