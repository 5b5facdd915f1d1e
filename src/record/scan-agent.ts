// Reads one agent: its history, then its file.

import type { Stats } from 'node:fs';
import { cutValues, yamlInMarkdown } from '../formats/doubts.js';
import {
  micros,
  now,
  realPath,
  settledSignature,
  signatureOf,
  statOf,
  statOrBroken,
  textDigest,
  within,
} from '../fs/read.js';
import { History } from '../history/history.js';
import { candidateOf, type Snapshot } from '../history/snapshot.js';
import { isUnchanged } from '../model/diff.js';
import { HermesError, type Problem, problemOf } from '../model/errors.js';
import { historyOf } from '../project/histories.js';
import { confine, type Project } from '../project/project.js';
import { isJson, isMarkdown, readSource, type SourceFile } from '../project/sources.js';
import { type StateFile, type StateReader, splitBase } from '../project/state-file.js';
import type { Candidate } from '../union/ranking.js';
import type { CachedAgent } from './cache.js';

/** A version of a file that history does not have. */
export interface Unrecorded extends StateFile {
  /** Undefined if the file is gone, or was not read. */
  text: string | undefined;
  hash: string | null;
}

export interface Agent {
  readonly name: string;
  readonly source: SourceFile | undefined;
  readonly cached: CachedAgent | undefined;
  readonly history: History;
  /** Whether `cached` still says all that there is to say. */
  readonly unchanged: boolean;
  /** The ends of its history, newest first. */
  readonly heads: readonly Snapshot[];
  readonly stats?: Stats;
  /** The read bits that a copy of its values may have. */
  readonly mode?: number;
  readonly folder?: Stats;
  /** Signatures to cache. One is left out where it cannot be trusted yet. */
  readonly signature?: string;
  readonly historySignature?: string;
  /** The segments that `historySignature` covers. */
  readonly segments?: string[];
  /** When the file last changed on this machine. */
  readonly ctime: number;
  readonly unrecorded?: Unrecorded;
  readonly parsed?: boolean;
  /** Left for a later scan, so it stands as history has it. */
  readonly deferred?: boolean;
  /** What its file may not say as it was meant. */
  readonly doubts?: Problem[];
  /** Why its file cannot be used. */
  readonly problem?: Problem;
  /** Set if its values must stay out of the outputs, the recorded ones too. */
  readonly withheld?: boolean;
  /** Why its history cannot be read at all. */
  readonly failure?: HermesError;
  /** Its newest version came with no evidence of when, between these two times. */
  readonly undated?: { after: number; at: number };
}

export function hasChanged({ unrecorded, problem }: Agent): boolean {
  return unrecorded !== undefined || problem !== undefined;
}

/** Whether the agent has a file, or had one a moment ago. */
export function isActive(agent: Agent): boolean {
  return agent.problem !== undefined || hasLastGood(agent);
}

export function hasLastGood({ heads }: Agent): boolean {
  return typeof heads[0]?.hash === 'string';
}

export function candidatesOf(agents: readonly Agent[]): Candidate[] {
  return agents
    .filter(({ heads }) => heads[0]?.value.size || heads[0]?.notes)
    .map(({ name, heads }) => candidateOf(name, heads[0] as Snapshot));
}

/** Changes with the folder's list of files, and with the content of the named segments. */
export function historySignatureOf(path: string, segments: readonly string[], folder = statOf(path)): string {
  return segments.reduce(
    (all, name) => `${all} ${signatureOf(statOf(`${path}/${name}`))}`,
    signatureOf(folder),
  );
}

function readFile(project: Project, { source, cached, heads }: Agent, read: StateReader): Partial<Agent> {
  const [head, ...others] = heads;
  const text = source && readSource(project, source);
  const hash = text === undefined ? null : textDigest(text);
  // Another head that ends in a write may hold renewals, which change no content.
  const recorded = (head?.hash ?? null) === hash && !others.some((other) => other.source === 'write');
  const doubts =
    source && text && !isJson(source.file)
      ? (isMarkdown(source.file) ? yamlInMarkdown : cutValues)(source.file, text)
      : [];
  if (recorded && (cached || text === undefined)) return { doubts };
  const { fields, base } = source && text !== undefined ? read(source, text) : splitBase(undefined);
  // With no cache, the file is believed over a history that someone may have edited.
  if (recorded && isUnchanged(head?.value ?? new Map(), fields ?? new Map())) return { parsed: true, doubts };
  return { doubts, parsed: text !== undefined, unrecorded: { text, hash, fields, base } };
}

/**
 * History is read before the file, and a field write renames the file before history. So the file is
 * never older than the history we hold, which would look like a return to old content.
 */
export function scanAgent(
  project: Project,
  name: string,
  source: SourceFile | undefined,
  cached: CachedAgent | undefined,
  read: StateReader,
  bitsOf?: (path: string, stats: Stats) => number,
): Agent {
  const scannedAt = now();
  const { confined } = project.options;
  const history = historyOf(project, name);
  const folder = statOf(history.folder);
  const stats = source && statOrBroken(source.path);
  const ctime = stats ? micros(stats.ctimeMs) : scannedAt;
  // An unreadable file's mode says nothing about the values that were read from it.
  const mode = source && stats && stats.mode & 0o444 ? bitsOf?.(source.path, stats) : undefined;
  const unchanged =
    cached?.historySignature !== undefined &&
    cached.signature === signatureOf(stats) &&
    cached.file === source?.file &&
    cached.mode === (mode ?? cached.mode) &&
    cached.historySignature === historySignatureOf(history.folder, cached.segments, folder) &&
    !source?.twin &&
    !(confined && source && within(project.root, realPath(source.path)) === undefined);
  // Every key is there from the start: V8 gives a copy that gains a key a class of its own, which slows each pass.
  let agent: Agent = {
    name,
    source,
    cached,
    history,
    stats,
    mode,
    folder,
    ctime,
    unchanged,
    doubts: cached?.doubts,
    heads: unchanged && cached.head ? [cached.head] : [],
    signature: undefined,
    historySignature: undefined,
    segments: undefined,
    unrecorded: undefined,
    parsed: false,
  };
  if (unchanged) return agent;
  try {
    if (confined) confine(project, realPath(history.folder), history.folder);
    const heads = folder ? history.heads() : [];
    const sound = history.damage.length === 0 && settledSignature(folder, scannedAt) !== undefined;
    agent = {
      ...agent,
      heads,
      segments: history.watched(),
      historySignature: sound ? historySignatureOf(history.folder, history.watched(), folder) : undefined,
    };
  } catch (error) {
    if (!(error instanceof HermesError)) throw error;
    return { ...agent, failure: error };
  }
  try {
    const found = { ...agent, ...readFile(project, agent, read) };
    // The mtime must be that of the bytes we read.
    const after = source && statOrBroken(source.path);
    if (signatureOf(after) === signatureOf(stats))
      return { ...found, signature: settledSignature(stats, scannedAt) };
    return after ? { ...found, stats: after, ctime: micros(after.ctimeMs) } : found;
  } catch (error) {
    return { ...agent, problem: problemOf(error) };
  }
}

/** An agent that is read as if it had no history. */
export function withheldAgent(project: Project, source: SourceFile, problem: Problem): Agent {
  const { folder, label } = historyOf(project, source.agent);
  const history = new History(`${folder}/.withheld`, label);
  return {
    name: source.agent,
    source,
    cached: undefined,
    history,
    unchanged: false,
    heads: [],
    ctime: 0,
    problem,
    withheld: true,
  };
}
