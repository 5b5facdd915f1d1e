import type { Agent } from '../history/agent.js';
import { joinLines, lineOf, withAllDropped } from '../history/join.js';
import { entryFor, finishReturn } from '../history/new-entry.js';
import { partingOf } from '../history/parting.js';
import type { Snapshot } from '../history/snapshot.js';
import type { Version } from '../infer/evidence.js';
import { same } from '../model/value.js';
import type { Tips } from './tips.js';

/** Joins the agent's heads, for a version of its file that comes after them all. */
export function joinHeads(tips: Tips, agent: Agent, version: Version): void {
  const heads = tips.of(agent);
  const head = heads.find(({ hash }) => hash === version.hash) ?? (heads[0] as Snapshot);
  const isBehind = ({ id }: Snapshot): boolean =>
    partingOf(agent.history, [head.id], [id]).sides[1].every(({ joins }) => joins);
  const others = heads.filter((other) => other !== head && !(head.hash === version.hash && isBehind(other)));
  if (others.length === 0) {
    tips.set(agent, [head]);
    return;
  }
  const { rules } = tips;
  // A saved state says nothing of what became of the file before it.
  const isNewBase = version.base !== undefined && heads.every(({ base }) => base !== version.base);
  const file = isNewBase || version.hash === null ? undefined : version.value;
  const joined = others.reduce(
    (line, other) => joinLines(agent, rules, line, lineOf(other), file),
    lineOf(head),
  );
  const isGone = version.hash === null && head.hash === null;
  const isAll = file !== undefined && same(joined.file, file);
  const hash = isAll || isGone ? version.hash : `${head.hash}+`;
  const state = isGone ? withAllDropped(rules, joined) : isAll ? { ...joined, file } : joined;
  // The join does not date from the git merge.
  const time = Math.max(...heads.map(({ observedAt }) => observedAt));
  const entry = entryFor(
    head,
    { hash, time, git: version.git, base: file ? version.base : head.base },
    'git',
    others,
  );
  tips.add(agent, finishReturn(head, entry, state, rules), []);
}
