// Stands in for astral-sh/setup-uv; the tests put uv on PATH. Every job starts with this action,
// so it also makes the machine forget the job before, as a hosted runner has.
require("child_process").execSync(process.env.FORGET_LAST_JOB, { stdio: "inherit" });
