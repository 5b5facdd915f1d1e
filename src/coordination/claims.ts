import { randomUUID } from 'node:crypto';
import type { Duration } from '../model/duration.js';
import { badInput, HermesError } from '../model/errors.js';
import { byCodePoint } from '../model/value.js';
import { agentIfNamed, agentNamed } from '../project/agents.js';
import { requireProject } from '../project/project.js';
import { doneInState } from './done-keys.js';
import { ttlOf } from './leases.js';
import type { Session } from './session.js';
import type { ClaimRecord, ClaimStatus, Outcome } from './store.js';
import { poll } from './waiting.js';

export interface Claim {
  key: string;
  status: ClaimStatus;
  agent: string;
  at: string;
}

export interface ClaimOptions {
  agent: string;
  /** Whether a key whose last run failed may run again. The default is true. */
  retry?: boolean;
  /** Calls the claim off while it waits. */
  signal?: AbortSignal;
}

/** Thrown by work inside `once` that cannot tell whether it took effect. */
export class OutcomeUnknown extends Error {}

const MAX_KEY_BYTES = 1000;
const STEP_TTL = '1h';

function describe({ key, status, agent, at }: ClaimRecord): Claim {
  return { key, status, agent, at: new Date(at).toISOString() };
}

function checkKey(key: string): string {
  if (key.trim() && Buffer.byteLength(key) <= MAX_KEY_BYTES && !/\p{Cs}/u.test(key)) return key;
  throw badInput(
    `a claim key must be text of 1 to ${MAX_KEY_BYTES} bytes`,
    'name the side effect, as in comment-pr-47',
  );
}

function refusal(claim: ClaimRecord, asker?: string): HermesError {
  const { key, agent, at, status } = describe(claim);
  const [message, hint] = {
    done: [`${key} is already done, by ${agent} at ${at}`, 'skip this work'],
    running: [
      `${key} is claimed by ${agent}, since ${at}`,
      asker !== agent
        ? 'leave it to that agent, or try again later'
        : claim.runner
          ? 'another run of yours is at it now; try again later'
          : 'that is you: unless another run of yours is at it, check whether it took effect, then settle it with "claim done KEY" or "claim fail KEY"',
    ],
    failed: [`${key} failed when ${agent} ran it at ${at}`, 'allow a retry to run it again'],
    unknown: [
      `the outcome of ${key} is unknown: ${agent} started it and never finished`,
      'check whether it took effect, then settle it with "claim done KEY" or "claim fail KEY"',
    ],
  }[status];
  return new HermesError('refused', message as string, hint);
}

async function take(
  session: Session,
  key: string,
  options: ClaimOptions,
  ttl: number | undefined,
  timeout: number,
): Promise<Outcome<ClaimRecord>> {
  const { project } = session;
  const agent = agentNamed(project.config, options.agent);
  if (checkKey(key) !== key.trim())
    throw badInput(
      `the claim key ${JSON.stringify(key)} starts or ends with a space`,
      'leave that out, or its work could run once more',
    );
  const { retry = true, signal } = options;
  const request = { key, agent, attempt: randomUUID(), ttl, signal };
  requireProject(project);
  const store = await session.store();
  const listed = async (): Promise<Outcome<ClaimRecord> | undefined> => {
    const record = await doneInState(project, store, key);
    return record && { ok: false, record };
  };
  const attempt = async (): Promise<Outcome<ClaimRecord>> => {
    const outcome = await store.takeClaim({ ...request, retry: false });
    if (!retry || outcome.record.status !== 'failed') return outcome;
    // The key may have been listed as done while the run that has failed held it.
    return (await listed()) ?? store.takeClaim({ ...request, retry });
  };
  return (
    (await listed()) ?? poll(timeout, attempt, ({ ok, record }) => ok || record.status !== 'running', signal)
  );
}

/** A claim that is not ended within its TTL becomes unknown. */
export async function takeClaim(
  session: Session,
  key: string,
  options: ClaimOptions & { ttl?: Duration },
): Promise<Claim> {
  const { ok, record } = await take(session, key, options, ttlOf(options.ttl ?? STEP_TTL), 0);
  if (!ok) throw refusal(record, agentNamed(session.project.config, options.agent));
  return describe(record);
}

/** Ends one's own claim, or settles one that is unknown. */
export async function endClaim(
  session: Session,
  key: string,
  status: 'done' | 'failed',
  name: string | undefined,
): Promise<Claim> {
  if (status !== 'done' && status !== 'failed')
    throw badInput(`a claim cannot end as ${JSON.stringify(status)}`, 'give "done" or "failed"');
  const agent = agentIfNamed(session.project.config, name);
  const { ok, record } = await (await session.store()).endClaim({ key: checkKey(key), agent, status });
  if (!ok && record.status !== status) throw refusal(record);
  return describe(record);
}

export async function listClaims(session: Session, open = false): Promise<Claim[]> {
  const claims = await (await session.store()).claims(open);
  return claims.sort((a, b) => a.at - b.at || byCodePoint(a.key, b.key)).map(describe);
}

export type OnceResult<T> = { ran: true; value: T; claim: Claim } | { ran: false; claim: Claim };

/** Runs `work` unless it has succeeded before, for any agent. Work that throws has failed, and may run again. */
export async function once<T>(
  session: Session,
  key: string,
  options: ClaimOptions,
  work: () => T | Promise<T>,
): Promise<OnceResult<T>> {
  const { ok, record } = await take(session, key, options, undefined, session.project.timeout);
  if (!ok && record.status === 'done') return { ran: false, claim: describe(record) };
  if (!ok) {
    const { message, hint } = refusal(record, agentNamed(session.project.config, options.agent));
    throw new HermesError(record.status === 'running' ? 'retry' : 'refused', message, hint);
  }
  const store = await session.store();
  const end = (status: 'done' | 'failed' | 'unknown'): Promise<Outcome<ClaimRecord>> =>
    store
      .endClaim({ key, agent: record.agent, attempt: record.attempt, status })
      .catch((error: HermesError) => {
        const settle = status === 'done' ? 'claim done KEY' : 'claim fail KEY';
        throw new HermesError(
          error.kind ?? 'io',
          `${key} ran, but recording it as ${status} failed: ${error.message}`,
          `if "claim list" shows it as unknown, settle it with "${settle}"`,
        );
      });
  let value: T;
  try {
    value = await work();
  } catch (error) {
    await end(error instanceof OutcomeUnknown ? 'unknown' : 'failed');
    throw error;
  }
  return { ran: true, value, claim: describe((await end('done')).record) };
}
