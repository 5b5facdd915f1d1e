// Versions of state files that a reader has seen, but that no merge has recorded. Each is kept under run/ until one
// does, since the file may be written again first. Without it, a save that builds on such a version would lose its edits.

import { join } from 'node:path';
import { micros, TICK } from '../fs/clock.js';
import { overwrite, remove } from '../fs/plain.js';
import { cachedBytes, namesIn, statOf, textDigest } from '../fs/read.js';
import { branchOf, type Repository, readHead, readRef } from '../git/repository.js';
import { tryGit } from '../git/run.js';
import { type Agent, hasChanged } from '../history/agent.js';
import { fileOf } from '../history/snapshot.js';
import { quietly } from '../model/errors.js';
import { addTo, remembered } from '../model/groups.js';
import { prepareRun } from '../project/locks.js';
import type { Project } from '../project/project.js';

export interface SeenVersion {
  time: number;
  hash: string;
  /** The start of the id of the file's last unrecorded commit before it. */
  after: string;
  /** The hash of the version before it. Empty if there was no file. */
  from: string;
  text: string;
  /** Whether git had put an earlier version back just before. */
  byGit: boolean;
}

const NAME = /^(\d+)-(\w+)-(\w*)-([\w+]*)-(git|)-(\w*)-(\w*)-(.+)$/s;

function folderOf({ runFolder }: Project): string {
  return join(runFolder, 'reads/seen');
}

/** A kept version, by its file's name. */
export type Sighting = Omit<SeenVersion, 'text'> & { agent: string; path: string };

/** The branch that is checked out, as a file's name can hold it, and the start of its commit. */
function placeOf({ repository }: Project): [branch: string, commit: string] {
  const branch = repository && branchOf(repository);
  return branch
    ? [Buffer.from(branch).toString('hex').slice(0, 140), readHead(repository)?.slice(0, 8) ?? '']
    : ['', ''];
}

type Place = 'here' | 'elsewhere' | 'gone';

/** For what was seen on another branch, while that was at `commit`. It is `elsewhere` if the branch has new commits that HEAD lacks. */
function placeNow(repository: Repository, branch: string, commit: string): Place {
  const tip = readRef(repository, Buffer.from(branch, 'hex').toString());
  if (tip === undefined || tip.slice(0, 8) === commit) return 'here';
  if (!tip) return 'gone';
  return tryGit(repository, ['merge-base', '--is-ancestor', tip, 'HEAD']) ? 'here' : 'elsewhere';
}

/** Each kept version, oldest first. */
function allSightings(project: Project): (Sighting & { branch: Place })[] {
  const folder = folderOf(project);
  const files = namesIn(folder).sort();
  const [here] = files.length ? placeOf(project) : [];
  const places = new Map<string, Place>();
  return files.map((file) => {
    const [, at, hash = '', after = '', from = '', by, seenOn, commit = '', agent = ''] =
      NAME.exec(file) ?? [];
    const branch =
      here && seenOn && seenOn !== here
        ? remembered(places, `${seenOn} ${commit}`, () =>
            placeNow(project.repository as Repository, seenOn, commit),
          )
        : 'here';
    return {
      agent,
      time: Number(at),
      hash,
      after,
      from,
      byGit: by === 'git',
      path: join(folder, file),
      branch,
    };
  });
}

/** Oldest first. List them before any state file is read, or a later version could be taken for an earlier one. */
export function sightings(project: Project): Sighting[] {
  return allSightings(project).filter(({ branch }) => branch === 'here');
}

/** No edit is later than its file's arrival here, whatever its mtime says. */
export function editTime({ stats, ctime }: Agent): number {
  return stats ? Math.min(micros(stats.mtimeMs), ctime) : ctime;
}

/** `agents` are those of a scan. A failure fails no read. */
export function keepSeen(project: Project, agents: readonly Agent[]): void {
  if (!agents.some(({ unrecorded }) => unrecorded)) return;
  // A mere look at a folder where nothing has run yet leaves it as it is.
  const isInUse = ({ unrecorded }: Agent): boolean => unrecorded?.base !== undefined;
  if (![project.runFolder, project.historyFolder].some((folder) => statOf(folder)) && !agents.some(isInUse))
    return;
  const place = placeOf(project).join('-');
  for (const agent of agents) {
    const {
      name,
      unrecorded,
      lastCommit: after = '',
      heads: [head],
      mode = 0o400,
    } = agent;
    // A version that is dated by its commit can be had from git.
    if (
      unrecorded?.text === undefined ||
      head?.hash !== unrecorded.hash ||
      head.observedAt !== editTime(agent)
    )
      continue;
    const by = agent.history.pending.some(({ source }) => source === 'checkout') ? 'git' : '';
    const [, { hash: from = '' } = {}] = agent.history.ancestry(head.id);
    const file = [head.observedAt, head.hash, after.slice(0, 12), from, by, place, name].join('-');
    const path = join(folderOf(project), file);
    quietly(() => {
      if (statOf(path)) return;
      prepareRun(project);
      overwrite(path, unrecorded.text as string, mode);
    });
  }
}

/** Gives a function that marks a file as changed if it is back at its recorded version, after a reader saw another. */
export function markingReturns(all: Sighting[]): (agent: Agent) => Agent {
  const seen = new Map(all.map((one) => [one.agent, one]));
  return (agent) => {
    const [last, [head]] = [seen.get(agent.name), agent.heads];
    if (
      !last ||
      !head ||
      hasChanged(agent) ||
      agent.behind ||
      last.hash === head.hash ||
      last.time <= head.observedAt
    )
      return agent;
    const text = agent.source && cachedBytes(agent.source.path)?.toString();
    const unrecorded = { fields: fileOf(head), base: head.base, hash: head.hash, text };
    return agent.unchanged ? agent : { ...agent, unrecorded };
  };
}

/** Whether a version is the last that was recorded, or was recorded at about its time. */
function isRecorded({ history, heads }: Agent, time: number, hash: string): boolean {
  for (const { id } of heads) {
    for (const entry of history.ancestry(id)) {
      if (entry.at < time && entry.id !== id) break;
      if (entry.hash === hash) return true;
    }
  }
  return false;
}

/** By agent, oldest first: the versions that were seen since its last recorded one. One that `hasForked` may have later ones from another branch. */
export function seenVersions(
  all: Sighting[],
  agents: readonly Agent[],
  hasForked: (agent: Agent) => boolean,
): Map<Agent, SeenVersion[]> {
  const open = new Map(agents.flatMap((one) => (hasChanged(one) || hasForked(one) ? [[one.name, one]] : [])));
  const found = new Map<Agent, SeenVersion[]>();
  for (const sighting of all) {
    const { time, hash, path } = sighting;
    const agent = open.get(sighting.agent);
    if (!agent || agent.withheld) continue;
    if (!hasForked(agent) && agent.heads.some((head) => head.observedAt >= time + TICK)) continue;
    if (!found.has(agent) && isRecorded(agent, time, hash)) continue;
    const text = cachedBytes(path)?.toString();
    if (text !== undefined && textDigest(text) === hash) addTo(found, agent, { ...sighting, text });
  }
  return found;
}

/** Once the agents' files are recorded as they were at some time. */
export function forgetSeen(project: Project, isPast: (agent: string, time: number) => boolean): void {
  for (const { agent, time, path, branch } of allSightings(project))
    if (branch === 'here' ? isPast(agent, time) : branch === 'gone') quietly(() => remove(path));
}

/** When a reader first saw a version that is still unrecorded. */
export function firstSeen(project: Project): number {
  const times = sightings(project).map(({ path }) => statOf(path)?.mtimeMs ?? Number.POSITIVE_INFINITY);
  return micros(times.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY));
}
