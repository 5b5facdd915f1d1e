import fc from 'fast-check';

// Seeded, so that a failure repeats. SEED and RUNS explore further.
fc.configureGlobal({ seed: Number(process.env.SEED ?? 20270101), numRuns: Number(process.env.RUNS ?? 300) });

for (const name of Object.keys(process.env)) {
  if (/^(HERMES_STATE_|GITHUB_|RUNNER_|GIT_|FORCE_COLOR|NODE_EXTRA_CA_CERTS)/.test(name))
    delete process.env[name];
}
Object.assign(process.env, {
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_SYSTEM: '/dev/null',
  // Or every commit, fetch and merge starts one more git, to find that there is nothing to tidy.
  GIT_CONFIG_COUNT: '1',
  GIT_CONFIG_KEY_0: 'maintenance.auto',
  GIT_CONFIG_VALUE_0: 'false',
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@example.invalid',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@example.invalid',
});
