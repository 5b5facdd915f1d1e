import type { CachedFile } from '../cache/last-merge.js';
import { micros, now } from '../fs/clock.js';
import { statOf, textDigest } from '../fs/read.js';
import { settledSignature, signatureOf } from '../fs/signature.js';
import { type Problem, problemOf, problemWith } from '../model/errors.js';
import { leakingSources, readBits } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { discoverReports, type ReportFile, readSource } from '../project/sources.js';

export interface ReportSource extends ReportFile {
  hash: string;
  mode: number;
  changedAt: number;
  /** Present if the file was read, because it may have changed. */
  text?: string;
}

export interface OwnReports {
  sources: ReportSource[];
  problems: Problem[];
  warnings: Problem[];
}

export function normalized(text: string): string {
  return text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
}

export function textOfReport(project: Project, file: ReportFile): string {
  return normalized(readSource(project, file) ?? '');
}

/** Notes each report in `files`, and reads only those that `known` does not vouch for. */
export async function scanReports(
  project: Project,
  known: Map<string, CachedFile>,
  files: Map<string, CachedFile>,
  remember: boolean,
): Promise<OwnReports> {
  const found: OwnReports = { sources: [], problems: [], warnings: [] };
  const hint = 'name it weekly.md, or after its ISO week, as in 2026-W07.md';
  const reports = await discoverReports(project, (file) =>
    found.warnings.push(problemWith(file, 'is in no weekly report', hint)),
  );
  const leaks = leakingSources(project, reports, remember);
  const bitsOf = readBits(project);
  found.problems.push(...leaks.values());
  for (const file of reports.filter((one) => !leaks.has(one))) {
    const lookedAt = now();
    try {
      const stats = statOf(file.path);
      const old = known.get(file.path);
      const text = old?.signature === signatureOf(stats) ? undefined : textOfReport(project, file);
      const hash = text === undefined ? (old as CachedFile).hash : textDigest(text);
      files.set(file.path, { hash, signature: settledSignature(stats, lookedAt) });
      const changedAt = Math.min(micros(stats?.mtimeMs ?? 0), lookedAt);
      if (stats) found.sources.push({ ...file, hash, text, mode: bitsOf(file.path, stats), changedAt });
    } catch (error) {
      found.problems.push(problemOf(error));
    }
  }
  return found;
}
