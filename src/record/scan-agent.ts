// Reads one agent: its history, then its file.

import type { Stats } from 'node:fs';
import { cutValues, doubtsInMarkdown } from '../formats/doubts.js';
import { micros, now } from '../fs/clock.js';
import { realPath, statOf, statOrBroken, textDigest, within } from '../fs/read.js';
import { markOf, settledSignature, signatureOf } from '../fs/signature.js';
import {
  type Agent,
  blankAgent,
  type CachedAgent,
  historySignatureOf,
  type SourceFile,
} from '../history/agent.js';
import { History } from '../history/history.js';
import { fileOf } from '../history/snapshot.js';
import { isUnchanged } from '../model/diff.js';
import { HermesError, type Problem, problemOf } from '../model/errors.js';
import { historyOf } from '../project/histories.js';
import { confine, type Project } from '../project/project.js';
import { isJson, isMarkdown, readSource } from '../project/sources.js';
import { type StateReader, splitBase } from '../project/state-file.js';

function readFile(
  project: Project,
  { source, cached, heads, stats }: Agent,
  read: StateReader,
): Partial<Agent> {
  const [head, ...others] = heads;
  const text = source && readSource(project, source);
  const hash = text === undefined ? null : textDigest(text);
  const recorded = (head?.hash ?? null) === hash && others.length === 0;
  const doubts =
    source && text && !isJson(source.file)
      ? (isMarkdown(source.file) ? doubtsInMarkdown : cutValues)(source.file, text)
      : [];
  if (recorded && (cached || text === undefined)) return { doubts };
  const { fields, base, entries } = source && text !== undefined ? read(source, text) : splitBase(undefined);
  // With no cache, the file is believed over a history that someone may have edited.
  if (recorded && isUnchanged(fileOf(head), fields ?? new Map())) return { parsed: true, doubts };
  if (head?.hash !== hash && head?.over === markOf(stats))
    return { doubts, behind: { text, hash, fields, base } };
  return { doubts, parsed: text !== undefined, unrecorded: { text, hash, fields, base, entries } };
}

/** History is read before the file. A command changes them in that order too, and its entry names the file that it replaces. */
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
    behind: undefined,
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
  return {
    ...blankAgent(source.agent, new History(`${folder}/.withheld`, label)),
    source,
    problem,
    withheld: true,
  };
}
