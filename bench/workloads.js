// The projects that the benchmarks run on.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { parseYaml } from '../dist/lib/formats/yaml.js';
import { textDigest } from '../dist/lib/fs/read.js';
import { digest } from '../dist/lib/model/fingerprint.js';
import { Calendar } from '../dist/lib/model/weeks.js';
import { historyOf } from '../dist/lib/project/histories.js';
import { openProject } from '../dist/lib/project/project.js';
import { Recorder } from '../dist/lib/record/recorder.js';

const scratch = mkdtempSync(join(tmpdir(), 'hermes-state-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const stateFile = (root, agent) => join(root, `.hermes/state/agent-${agent}.yml`);

/** 50 fields: 10 on which all agents disagree, and 40 of its own. */
export function stateText(agent, round = 0) {
  const lines = [];
  for (let i = 0; i < 10; i++) lines.push(`shared_${i}: value-${agent}-${i === 0 ? round : i}`);
  for (let i = 0; i < 40; i++)
    lines.push(`agent_${agent}_field_${i}: ${i % 2 ? `text ${agent} ${i}` : agent * i}`);
  return `${lines.join('\n')}\n`;
}

export function emptyProject() {
  const root = mkdtempSync(join(scratch, 'project-'));
  mkdirSync(join(root, '.hermes/state'), { recursive: true });
  writeFileSync(
    join(root, 'hermes.config.yaml'),
    'timezone: Asia/Shanghai\nshared_state:\n  fields:\n    current_run: per_agent\n',
  );
  return root;
}

export function commitAll(root) {
  const identity = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.invalid', '-c', 'gc.auto=0'];
  for (const args of [
    ['init', '-q'],
    ['add', '-A'],
    ['commit', '-qm', 'state'],
  ]) {
    execFileSync('git', [...identity, ...args], { cwd: root, stdio: 'ignore' });
  }
}

export function manyAgents(count, git) {
  const root = emptyProject();
  for (let agent = 0; agent < count; agent++) writeFileSync(stateFile(root, agent), stateText(agent));
  if (git) commitAll(root);
  return root;
}

/** One agent with a keyed list of tasks. */
export function oneLargeFile(bytes) {
  const root = emptyProject();
  let text = 'tasks:\n';
  for (let id = 0; text.length < bytes; id++) {
    text += `  - id: ${id}\n    status: done\n    title: "Review the change to module ${id} and report on it"\n`;
  }
  writeFileSync(stateFile(root, 0), text);
  return root;
}

export function taskList(count, keep = () => true) {
  const task = (id) => `  - id: T${id}\n    status: open\n    title: "Review module ${id} again"\n`;
  return `tasks:\n${Array.from({ length: count }, (_, id) => (keep(id) ? task(id) : '')).join('')}`;
}

/** A planner with five tasks for each worker, and workers that describe themselves in YAML, JSON and Markdown. */
export function mixedTeam(workers, root = emptyProject()) {
  const save = (name, text) => writeFileSync(join(root, '.hermes/state', name), text);
  const config = 'shared_state:\n  source: .hermes/state/*.{yml,json,md}\n  fields:\n    run: per_agent\n';
  writeFileSync(join(root, 'hermes.config.yaml'), `timezone: Asia/Shanghai\n${config}`);
  save('planner.yml', `release: v0\n${taskList(5 * workers)}`);
  for (let i = 0; i < workers; i++) {
    const keys = Array.from({ length: 20 }, (_, k) => `comment-${i}-${k}`);
    const note = `Worker ${i} is waiting for the review of its last change`;
    const fields = { run: { status: 'idle', note }, status: `s${i % 4}`, idempotency_keys: keys };
    const markdown = `Status: s${i % 4}\n\n## Run\n- **Status**: idle\n\n${note}\n\n## Idempotency Keys\n- ${keys.join('\n- ')}\n\n## Log ${i}\n`;
    save(
      `worker-${i}.${['yml', 'json', 'md'][i % 3]}`,
      [stringify(fields), JSON.stringify(fields, null, 2), markdown][i % 3],
    );
  }
  return root;
}

/** A commit of the state files for each hour. History comes in the last, which spares building its trees. */
function commitHours(root, hours, timeOf) {
  const blob = (text) => `data ${text.length}\n${text}\n`;
  let stream = '';
  for (let hour = 1; hour <= hours; hour++) {
    const second = Math.ceil(timeOf(hour, 9) / 1e6);
    stream += `commit refs/heads/main\ncommitter bench <bench@example.invalid> ${second} +0000\n${blob('state')}`;
    for (let agent = 0; agent < 10; agent++)
      stream += `M 644 inline .hermes/state/agent-${agent}.yml\n${blob(stateText(agent, hour))}`;
  }
  execFileSync('git', ['init', '-qb', 'main'], { cwd: root });
  execFileSync('git', ['fast-import', '--quiet'], { cwd: root, input: stream });
  commitAll(root);
}

/**
 * Ten agents that each changed a shared field every hour until now, as `set` would have recorded it.
 * With `git`, each hour was committed, and so has history files of its own.
 */
export function agedProject(hours, git) {
  const root = emptyProject();
  const project = openProject({ root });
  const calendar = new Calendar(project.config.timezone);
  const end = Date.now() - 60_000;
  const timeOf = (hour, agent) => (end - (hours - hour) * 3_600_000 + agent) * 1000;
  for (let agent = 0; agent < 10; agent++) {
    const history = historyOf(project, `agent-${agent}`);
    const { fields } = parseYaml('', stateText(agent));
    const recorder = new Recorder(project, [], { complete: true });
    for (let hour = 1; hour <= hours; hour++) {
      const value = new Map(fields).set('shared_0', `value-${agent}-${hour}`);
      const version = {
        value,
        time: timeOf(hour, agent),
        source: 'write',
        write: {},
        hash: textDigest(stateText(agent, hour)),
      };
      recorder.recordNow({ name: `agent-${agent}`, history }, version);
      if (git) history.flush(digest(String(hour)).slice(0, 8), calendar);
    }
    history.flush('00000000', calendar);
    mkdirSync(history.folder, { recursive: true });
    for (const [name, text] of history.unwritten) writeFileSync(join(history.folder, name), text);
    writeFileSync(stateFile(root, agent), stateText(agent, hours));
  }
  if (git) commitHours(root, hours, timeOf);
  return root;
}
