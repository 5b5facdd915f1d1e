// The projects that the benchmarks run on.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseYaml } from '../dist/lib/core/parse.js';
import { stampVersion } from '../dist/lib/core/stamping.js';
import { Calendar } from '../dist/lib/core/weeks.js';
import { digest, textDigest } from '../dist/lib/fs/read.js';
import { History } from '../dist/lib/project/history.js';
import { openProject } from '../dist/lib/project/project.js';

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

function emptyProject() {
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

/** Ten agents that each changed a shared field every hour until now, as `set` would have recorded it. */
export function agedProject(hours) {
  const root = emptyProject();
  const project = openProject({ root });
  const calendar = new Calendar(project.config.timezone);
  const world = { rules: project.rules, forks: [], digest, rivals: () => [], copiesAmong: () => new Map() };
  for (let agent = 0; agent < 10; agent++) {
    const history = new History(project, `agent-${agent}`);
    const { fields } = parseYaml('', stateText(agent));
    let snapshot;
    for (let hour = 1; hour <= hours; hour++) {
      const value = new Map(fields).set('shared_0', `value-${agent}-${hour}`);
      const time = (Date.now() - (hours - hour) * 3_600_000 - 60_000 + agent) * 1000;
      const next = stampVersion(
        snapshot,
        { value, time, source: 'write', hash: textDigest(stateText(agent, hour)) },
        world,
      );
      history.add(next.entry, next.snapshot);
      snapshot = next.snapshot;
    }
    history.flush('00000000', calendar);
    mkdirSync(history.folder, { recursive: true });
    for (const [name, text] of history.unwritten) writeFileSync(join(history.folder, name), text);
    writeFileSync(stateFile(root, agent), stateText(agent, hours));
  }
  return root;
}
