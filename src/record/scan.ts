// Reads every agent, and has the recorder stamp what is new. It writes no history and no output.

import { setTimeout as sleep } from 'node:timers/promises';
import { type LastMerge, noMerge } from '../cache/last-merge.js';
import { isCurrent } from '../cache/scanned.js';
import { realPath, statOf } from '../fs/read.js';
import { markOf, signatureOf } from '../fs/signature.js';
import { isHeldElsewhere, isTextElsewhere } from '../git/evidence.js';
import { headCommit } from '../git/run.js';
import {
  type Agent,
  type CachedAgent,
  hasChanged,
  type SourceFile,
  type StateFile,
} from '../history/agent.js';
import { type Problem, problemWith } from '../model/errors.js';
import { byCodePoint } from '../model/value.js';
import { historyOf } from '../project/histories.js';
import { isLocked } from '../project/locks.js';
import { filesLeftOut, mergedFiles } from '../project/merged-files.js';
import { leakingSources, readBits } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { type Discovery, discoverStates } from '../project/sources.js';
import { agentTest, readerFor, type StateReader } from '../project/state-file.js';
import { isOfPart } from '../project/versions.js';
import { Recorder } from './recorder.js';
import { scanAgent, withheldAgent } from './scan-agent.js';
import { keepSeen, markingReturns, sightings } from './seen.js';
import { editsInWorktrees } from './worktrees.js';

export interface ScanOptions {
  /** Scan this agent alone. */
  only?: SourceFile;
  /** For a write: the agent that writes. */
  writer?: SourceFile;
  /** A text of that agent's file that the caller has parsed already. */
  parsed?: { text: string; state: StateFile };
  /** Lets `watch` leave a file that may be half written for a later scan. */
  defer?(agent: Agent): boolean;
  /** Set by a merge that will write its outputs. */
  waitForWriter?: boolean;
  /** Look at the segments of history too, which damage can change with no change to their folder. */
  thorough?: boolean;
  /** The caller records nothing and reads no history, so it can share a scan with other such callers. */
  readOnly?: boolean;
  /** The caller has promised to write nothing, so the versions that it sees are not kept. */
  preview?: boolean;
  progress?(done: number, total: number): void;
}

/** Every agent as it stands now, with whatever is new stamped but not yet written. */
export interface Scan {
  /** By name. Agents whose files are gone are here too, for their history. */
  agents: Agent[];
  recorder: Recorder;
  /** What the last merge knew. A scan of one agent alone does not ask. */
  last: LastMerge;
  /** What is amiss, though every agent's values are there: files that are not read, history that is missing. */
  warnings: Problem[];
}

const MAX_TRIES = 8;
const MANY_AGENTS = 3000;

/** Whether a command was recorded meanwhile, so that we may have seen its file but not its entry. */
function racedWrite(project: Project, { name, history, folder, heads, historySignature }: Agent): boolean {
  if (signatureOf(statOf(history.folder)) !== signatureOf(folder)) return true;
  // A folder that had only just changed can change again with no sign of it.
  return (
    folder !== undefined &&
    historySignature === undefined &&
    historyOf(project, name).heads()[0]?.id !== heads[0]?.id
  );
}

/** Agents whose fields must be dated anew, though the cache, STATE.md or a later entry shows that they had been. Ask before recording, and call the result after. */
function missingHistory(project: Project, agents: Agent[], last: LastMerge): () => Problem[] {
  const wasMerged = mergedFiles(project);
  const found = agents.filter(hasChanged).flatMap(({ name, source, cached, history, heads, unrecorded }) => {
    if (!source || !unrecorded?.fields?.size || history.damage.length) return [];
    const known = (heads.length ? cached : last.agents.get(name))?.head;
    const orphan = history.orphan();
    if (!orphan && (known ? history.find(known.id) : heads.length || !wasMerged(source.file))) return [];
    // A checkout has taken it along to another branch.
    if (!orphan && known && project.repository && isHeldElsewhere(project.repository, source.path, known))
      return [];
    const hint =
      'restore it from git, or check "conflicts": its fields are dated anew, which can change a winner';
    const problem = problemWith(history.label, `is missing history of ${source.file}`, hint);
    return {
      problem,
      history,
      cameByGit: !orphan && known && (known.hash !== unrecorded.hash || known.source === 'git'),
    };
  });
  // A checkout takes away a branch's history together with the versions that it was about. Commits date the rest.
  return () =>
    found.flatMap(({ problem, history, cameByGit }) =>
      cameByGit && history.pending.at(-1)?.source === 'git' ? [] : problem,
    );
}

/** A command may change history alone, so that no file shows its loss. A checkout that leaves it on its branch loses nothing. */
function lostCommands({ repository }: Project, agents: Agent[]): Problem[] {
  const hint = 'restore it, or have the agent write again: what it had replaced or removed is back';
  return agents.flatMap((agent) => {
    const { name, unchanged, failure, withheld, cached, history } = agent;
    const known = unchanged || failure || withheld || hasChanged(agent) ? undefined : cached?.head;
    if (known?.source !== 'write' || history.find(known.id)) return [];
    return repository && isTextElsewhere(repository, history.folder, known.id)
      ? []
      : problemWith(history.label, `is missing history of ${name}'s last commands`, hint);
  });
}

/** What a save has from a state that is not known here may pass for its agent's own, and then outlasts that state's removals. */
function unknownBases(agents: Agent[]): Problem[] {
  const hint =
    'what it has from there may count as its own. If it was read on another branch, take that branch in, and check the result';
  return agents.flatMap(({ source, history }) =>
    source && history.pending.some(({ guessed, parent, base = '' }) => guessed && parent && !isOfPart(base))
      ? problemWith(source.file, 'names a _base that is not known here', hint)
      : [],
  );
}

/** Scans an agent again while commands of it come in. If they never pause, it stands as its history has it. */
async function afterWrite(
  project: Project,
  first: Agent,
  look: () => Agent,
  isWriter: boolean,
): Promise<Agent> {
  let agent = first;
  for (let tries = 1; agent.unrecorded && racedWrite(project, agent); tries++) {
    if (tries === MAX_TRIES) return isWriter ? agent : deferred(agent);
    await sleep(2);
    agent = look();
  }
  const { behind, source, heads } = agent;
  if (!behind || !source || isWriter) return agent;
  // The writer may have replaced the file and left since it was read.
  const isAbandoned =
    !isLocked(project, realPath(source.path)) && markOf(statOf(source.path)) === heads[0]?.over;
  return isAbandoned
    ? { ...agent, signature: undefined }
    : { ...agent, behind: undefined, signature: undefined };
}

/** The state files, and the names of all agents that have a file or a history. */
async function findAgents(
  project: Project,
  { only, writer }: ScanOptions,
): Promise<Discovery & { names: string[] }> {
  if (only) return { sources: new Map([[only.agent, only]]), passedOver: [], names: [only.agent] };
  const { sources, passedOver } = await discoverStates(project);
  if (writer && !sources.has(writer.agent)) sources.set(writer.agent, writer);
  const gone = project.cache.listings
    .of(project.historyFolder)
    .names.filter((name) => !sources.has(name) && name[0] !== '.');
  return { sources, passedOver, names: [...sources.keys(), ...gone].sort(byCodePoint) };
}

async function readerOf(
  project: Project,
  sources: Discovery['sources'],
  { only, writer, parsed }: ScanOptions,
): Promise<StateReader> {
  const files = project.config.sources.concat(Array.from(sources.values(), ({ file }) => file));
  const read = await readerFor(project, files, agentTest(project, sources));
  return (source, text) =>
    text === parsed?.text && source.agent === (only ?? writer)?.agent ? parsed.state : read(source, text);
}

function deferred(agent: Agent): Agent {
  return { ...agent, unrecorded: undefined, problem: undefined, signature: undefined, deferred: true };
}

export async function scan(project: Project, options: ScanOptions = {}): Promise<Scan> {
  const { cache } = project;
  const last = options.only ? noMerge() : cache.lastMerge.load();
  const { only, writer, parsed, defer, waitForWriter, thorough, readOnly, progress } = options;
  const { sources, passedOver, names } = await findAgents(project, options);
  if (names.length - last.agents.size > MANY_AGENTS) project.options.onLargeInput?.();
  const read = await readerOf(project, sources, options);
  const bitsOf = readBits(project);
  const leaks = leakingSources(project, [...sources.values()], waitForWriter || parsed !== undefined);
  // A writer adds to its history, so it needs all its heads, which the cache leaves out.
  const cachedOf = (name: string): CachedAgent | undefined =>
    name === writer?.agent ? undefined : last.agents.get(name);
  const among = only ? cache.scannedAmong : names.join('/');
  if (among !== cache.scannedAmong)
    for (const [name, agent] of cache.scanned) if (agent.unrecorded?.fields) cache.scanned.delete(name);
  cache.scannedAmong = among;
  const seen = sightings(project);
  const standing = names.map((name) => {
    const known = thorough ? undefined : cache.scanned.get(name);
    return isCurrent(known, sources.get(name), cachedOf(name), bitsOf) ? known : undefined;
  });
  const anew = async (): Promise<Pick<Scan, 'agents' | 'recorder'> & { missing: Problem[] }> => {
    const agents: Agent[] = [];
    const markReturn = markingReturns(seen);
    for (const name of names) {
      const [source, known] = [sources.get(name), standing[agents.length]];
      const leak = source && leaks.get(source);
      if (leak) {
        agents.push(withheldAgent(project, source, leak));
        continue;
      }
      const look = (): Agent => markReturn(scanAgent(project, name, source, cachedOf(name), read, bitsOf));
      // Each scan has a history of its own to add to.
      let agent: Agent = known ? { ...known, history: historyOf(project, name), parsed: false } : look();
      if (agent.unrecorded || agent.behind)
        agent = await afterWrite(project, agent, look, name === writer?.agent);
      if (!known && !only && name !== writer?.agent) cache.scanned.set(name, agent);
      agents.push(defer?.(agent) ? deferred(agent) : agent);
      progress?.(agents.length, names.length);
    }
    const [missing, lost] = [missingHistory(project, agents, last), lostCommands(project, agents)];
    const leftOut = only ? [] : await filesLeftOut(project, agents);
    const recorder = new Recorder(project, agents, {
      read,
      seen,
      complete: !only,
      writer: writer?.agent,
      mergedAt: last.commit,
    });
    recorder.recordPending(progress);
    return {
      agents: recorder.agents,
      recorder,
      missing: [...missing(), ...lost, ...leftOut, ...unknownBases(agents)],
    };
  };
  const isQuiet = readOnly && leaks.size === 0 && standing.every((agent) => agent && !agent.unrecorded);
  const inputs = isQuiet && [...standing, last.commit, project.repository && headCommit(project.repository)];
  const { agents, recorder, missing } = await (inputs ? cache.shared(inputs, anew) : anew());
  // A merge is about to record them. A write may yet be refused.
  if (!options.preview && !waitForWriter) keepSeen(project, agents);
  const edits = only ? [] : await editsInWorktrees(project, agents);
  const doubts = agents.filter(({ doubts }) => doubts).flatMap(({ doubts }) => doubts ?? []);
  return { agents, recorder, last, warnings: [...passedOver, ...missing, ...edits, ...doubts] };
}
