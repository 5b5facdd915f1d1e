// One look at one agent: its history, then its file.

import type { Stats } from 'node:fs';
import {
  micros,
  now,
  realPath,
  settledSignature,
  signatureOf,
  statOf,
  textDigest,
  within,
} from '../fs/read.js';
import type { History } from '../history/history.js';
import type { Snapshot } from '../history/snapshot.js';
import { diff } from '../model/diff.js';
import { HermesError, type Problem, problemAt, problemOf } from '../model/errors.js';
import type { Fields } from '../model/value.js';
import { historyOf } from '../project/histories.js';
import { confine, type Project } from '../project/project.js';
import { readSource, type SourceFile, type StateReader } from '../project/sources.js';
import type { CachedAgent } from './cache.js';

/** A version of the file that history does not have. */
export interface Unrecorded {
  /** Undefined if the file is gone, or has returned. */
  text: string | undefined;
  hash: string | null;
  /** Undefined if the file is gone or blank. */
  fields: Fields | undefined;
  /** It is the recorded version, but a commit in between held another. */
  returned?: true;
}

export interface Agent {
  name: string;
  source: SourceFile | undefined;
  known: CachedAgent | undefined;
  history: History;
  /** Whether `known` still says all that there is to say. */
  unchanged: boolean;
  /** The ends of its history, newest first. They move as versions are stamped. */
  heads: Snapshot[];
  stats?: Stats;
  folder?: Stats;
  signature?: string;
  historySignature?: string;
  /** When the file last changed on this machine. */
  ctime: number;
  unrecorded?: Unrecorded;
  parsed?: boolean;
  /** Left for a later look, so it stands as history has it. */
  deferred?: boolean;
  problem?: Problem;
  /** Its history cannot be read. */
  failure?: HermesError;
  /** Its newest version came with no evidence of when, between these two times. */
  undated?: { after: number; at: number };
}

export function hasChanged({ unrecorded, problem }: Agent): boolean {
  return unrecorded !== undefined || problem !== undefined;
}

export function blankProblem(file: string): Problem {
  const hint = 'write its fields again, or write {} to withdraw them all';
  return { ...problemAt(file, '', 0, 'is blank, but its agent had fields', hint), excerpt: undefined };
}

function statOrBroken(path: string): Stats | undefined {
  try {
    return statOf(path);
  } catch {
    // Reading it will say why.
    return undefined;
  }
}

function readFile(project: Project, agent: Agent, read: StateReader): void {
  const { source, known, heads } = agent;
  const text = source && readSource(project, source);
  const hash = text === undefined ? null : textDigest(text);
  // A fork that ends in a write may hold renewals, which change no content.
  const recorded = (heads[0]?.hash ?? null) === hash && !heads.slice(1).some((tip) => tip.source === 'write');
  if (recorded && (known || text === undefined)) return;
  agent.parsed = text !== undefined;
  const fields = source && text !== undefined ? read(source.file, text) : undefined;
  // With no cache, the file is believed over a history that someone may have edited.
  if (recorded && diff(heads[0]?.value ?? new Map(), fields ?? new Map()).length === 0) return;
  agent.unrecorded = { text, hash, fields };
}

/**
 * History is read before the file, and a field write renames the file before history. So the file is
 * never older than the history we hold, which would look like a return to old content.
 */
export function scanAgent(
  project: Project,
  name: string,
  source: SourceFile | undefined,
  known: CachedAgent | undefined,
  read: StateReader,
): Agent {
  const lookedAt = now();
  const history = historyOf(project, name);
  const folder = statOf(history.folder);
  const stats = source && statOrBroken(source.path);
  const ctime = stats ? micros(stats.ctimeMs) : lookedAt;
  const agent: Agent = { name, source, known, history, stats, folder, ctime, unchanged: false, heads: [] };
  const sameHistory = known?.historySignature === signatureOf(folder);
  if (sameHistory && known.signature === signatureOf(stats) && known.file === source?.file && !source?.twin) {
    agent.unchanged = !(project.options.confined && source && isOutside(project, source));
    if (known.head) agent.heads = [known.head];
    if (agent.unchanged) return agent;
  }
  try {
    if (project.options.confined) confine(project, realPath(history.folder), history.folder);
    agent.heads = folder ? history.heads() : [];
    // Filling a file does not touch its folder.
    if (!history.unfilled) agent.historySignature = settledSignature(folder, lookedAt);
  } catch (error) {
    if (!(error instanceof HermesError)) throw error;
    return { ...agent, heads: [], failure: error };
  }
  try {
    readFile(project, agent, read);
    // The mtime must be that of the bytes we read.
    const after = source && statOrBroken(source.path);
    if (signatureOf(after) === signatureOf(stats)) agent.signature = settledSignature(stats, lookedAt);
    else if (after) Object.assign(agent, { stats: after, ctime: micros(after.ctimeMs) });
  } catch (error) {
    agent.problem = problemOf(error);
  }
  return agent;
}

function isOutside({ root }: Project, { path }: SourceFile): boolean {
  return within(root, realPath(path)) === undefined;
}

/** Whether a field write finished while we looked, so that we may have seen its file but not its entry. */
export function historyMoved(agent: Agent): boolean {
  return signatureOf(statOf(agent.history.folder)) !== signatureOf(agent.folder);
}
