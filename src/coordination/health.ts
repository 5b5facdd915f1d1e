import { now } from '../fs/clock.js';
import { isActive, problemsOf } from '../history/agent.js';
import { openEdits } from '../merge/open-edits.js';
import type { ErrorKind, HermesError, Problem } from '../model/errors.js';
import { type Pattern, parsePattern } from '../model/path.js';
import { isoTime } from '../model/time.js';
import { countFields } from '../model/value.js';
import { type Metric, readMetric } from '../project/metrics.js';
import { misplacedFiles } from '../project/passed-over.js';
import type { Project } from '../project/project.js';
import { agentTest } from '../project/state-file.js';
import { scan } from '../record/scan.js';
import type { EditedLines } from '../render/advice.js';
import { lastActive, overdueAgents } from '../report/silence.js';
import { matchesAField } from '../union/rules.js';
import { watchersOf } from '../watch/watchers.js';
import { type Claim, listClaims } from './claims.js';
import { type Lease, listLeases } from './leases.js';
import type { Session } from './session.js';

export interface Status {
  root: string;
  agents: { agent: string; file: string | undefined; fields: number; changed_at: string | undefined }[];
  /** The agents that have been silent for longer than `expect_every` allows. */
  overdue: string[];
  /** Claims whose outcome someone has to find out. */
  unknown_claims: Claim[];
  /** Edits of STATE.md itself that nobody has dismissed. */
  edits: EditedLines[];
  broken: Problem[];
  warnings: Problem[];
  conflicts: number;
  /** The paths of rules that match no field. */
  unused_rules: string[];
  leases: Lease[];
  /** Why the leases and claims are not known, if they are not. */
  leases_error?: { kind: ErrorKind; message: string };
  /** The pids of running watchers. */
  watchers: number[];
}

export interface Stats {
  lock_wait: { count: number; p50_ms: number; p99_ms: number };
  bucket: { requests: number; refusals: number; refusal_rate: number };
  parse: { files: number; errors: number; error_rate: number };
  alarms: { metric: string; message: string; remedy: string }[];
}

const WINDOW = 24 * 3_600_000;
const MAX_LOCK_WAIT = 5000;
const MAX_REFUSAL_RATE = 0.1;

export async function readStatus(session: Session): Promise<Status> {
  const { project } = session;
  const { agents, recorder, warnings } = await scan(project);
  const known = new Set([...agents.map(({ source }) => source?.file), ...warnings.map(({ file }) => file)]);
  const misplaced = await misplacedFiles(project, known, agentTest(project));
  const { states, whole } = recorder.merged;
  const isUsed = (pattern: Pattern): boolean => states.some(({ value }) => matchesAField(pattern, value));
  const leases = await Promise.all([listLeases(session), listClaims(session, true)]).then(
    ([found, claims]) => ({
      leases: found,
      unknown_claims: claims.filter(({ status }) => status === 'unknown'),
    }),
    ({ kind = 'io', message }: HermesError) => ({
      leases: [],
      unknown_claims: [],
      leases_error: { kind, message },
    }),
  );
  return {
    root: project.root,
    agents: agents.filter(isActive).map((agent) => {
      const [value, at] = [agent.heads[0]?.value, lastActive(agent)];
      return {
        agent: agent.name,
        file: agent.source?.file,
        fields: value?.size ? countFields(value) : 0,
        changed_at: at === undefined ? at : isoTime(at),
      };
    }),
    overdue: overdueAgents(project.expectEvery, agents, now()).map(({ agent }) => agent),
    edits: await openEdits(project),
    broken: problemsOf(agents),
    warnings: [...warnings, ...misplaced],
    conflicts: whole.conflicts.length,
    unused_rules: project.config.fields.flatMap(([path]) => (isUsed(parsePattern(path)) ? [] : path)),
    ...leases,
    watchers: watchersOf(project),
  };
}

/** Figures of the last 24 hours on this machine. */
export function readStats(project: Project): Stats {
  const since = Date.now() - WINDOW;
  const column = (metric: Metric, index?: number): number[] => readMetric(project, metric, since, index);
  const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);
  const waits = column('lock').sort((a, b) => a - b);
  const percentile = (share: number): number => waits[Math.ceil(waits.length * share) - 1] ?? 0;
  const takes = column('bucket');
  const [files, errors] = [total(column('parse')), total(column('parse', 1))];
  const stats: Stats = {
    lock_wait: { count: waits.length, p50_ms: percentile(0.5), p99_ms: percentile(0.99) },
    bucket: {
      requests: takes.length,
      refusals: total(takes),
      refusal_rate: total(takes) / (takes.length || 1),
    },
    parse: { files, errors, error_rate: errors / (files || 1) },
    alarms: [],
  };
  if (stats.lock_wait.p99_ms > MAX_LOCK_WAIT) {
    const remedy = 'hold locks for less time: split the shared file, or take a lease for long work';
    stats.alarms.push({ metric: 'lock_wait', message: 'the p99 lock wait is over 5 s', remedy });
  }
  if (stats.bucket.refusal_rate > MAX_REFUSAL_RATE) {
    const remedy = "stagger the agents' schedules, run fewer at once, or raise the rate if the API allows it";
    stats.alarms.push({ metric: 'bucket', message: 'over 10% of requests for tokens were refused', remedy });
  }
  if (errors > 0) {
    const remedy = 'mend the files that "status" names, and have agents write with "set" instead of by hand';
    stats.alarms.push({ metric: 'parse', message: 'state files failed to parse', remedy });
  }
  return stats;
}
