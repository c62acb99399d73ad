// Stands in for actions/download-artifact, with `merge-multiple` or a `name`.
const core = require("@actions/core");
const { default: artifacts } = require("@actions/artifact");
const { minimatch } = require("minimatch");

async function main() {
  const name = core.getInput("name");
  if (!name && core.getInput("merge-multiple") !== "true") throw new Error("not supported");
  const all = (await artifacts.listArtifacts()).artifacts;
  const wanted = all.filter((each) => minimatch(each.name, name || core.getInput("pattern")));
  if (name && !wanted.length) throw new Error(`no artifact ${name}`);
  for (const each of wanted) await artifacts.downloadArtifact(each.id, { path: core.getInput("path") });
}
main().catch(core.setFailed);
