// What an agent must deal with, or know of, before it starts. Most urgent first.

import { type Claim, listClaims } from '../coordination/claims.js';
import { type Lease, listLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { now } from '../fs/clock.js';
import { problemsOf } from '../history/agent.js';
import { formatDuration } from '../model/duration.js';
import { describeProblem } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { formatPath } from '../model/path.js';
import { command, pathWord, some } from '../model/text.js';
import { DAY } from '../model/time.js';
import type { Current } from '../query/current.js';
import { ageOf, describeLoss, howToEnd, shownValue } from '../render/advice.js';
import { type ConflictSide, describeConflicts } from '../report/conflicts.js';
import { lossOf } from '../report/losses.js';
import { overdueAgents } from '../report/silence.js';
import { suggestionsFor } from '../report/suggestions.js';
import type { Conflict, Party } from '../union/merged.js';

const LOSS_AGE = 7 * DAY;

function ownConflicts({ project }: Session, state: Current, agent: string | undefined): string[] {
  const suggestions = suggestionsFor(state, project.rules);
  const isOwn = ({ winner, losers }: Conflict): boolean =>
    agent === undefined || winner.agent === agent || losers.some((side) => side.agent === agent);
  const own = groupBy(state.conflicts.filter(isOwn), (conflict) => suggestions.get(conflict)?.race);
  const whose = (side: ConflictSide): string =>
    `${side.agent === agent ? 'your' : `${side.agent}'s`} ${shownValue(side, 60)}`;
  const races = describeConflicts(own.get(true) ?? [], suggestions).map((conflict) => {
    const { path, winner, losers, reason, suggestion } = conflict;
    const end =
      suggestion?.keep === winner.agent && reason !== 'dropped'
        ? `Set the right value, or confirm this one: ${suggestion.command}`
        : `To end it: ${howToEnd(conflict)}`;
    return `Conflict at ${path}: ${whose(winner)} stands over ${some(losers.map(whose), 2)}${reason === 'newest' ? '' : ` (${reason})`}. ${end}`;
  });
  const mild =
    own.get(false)?.map(({ path, winner, losers }) => {
      const lost = losers.find((side) => side.agent === agent) ?? (losers[0] as Party);
      return `${formatPath(path)} (${winner.agent}'s ${shownValue(winner, 25)} over ${lost.agent === agent ? 'your' : `${lost.agent}'s`} ${shownValue(lost, 25)})`;
    }) ?? [];
  return mild.length
    ? [
        ...races,
        `Other agents use the same keys: ${some(mild, 3)}. If each speaks for itself: ${command('resolve', '--suggested')}. If not: ${command('resolve', 'PATH', '--keep', 'AGENT')}`,
      ]
    : races;
}

/** The agent's own claims and leases, and what it should know of others'. */
async function coordination(
  session: Session,
  agent: string | undefined,
): Promise<{ own: string[]; others: string[] }> {
  try {
    const [claims, leases] = [await listClaims(session, true), await listLeases(session)];
    const open = claims.filter(({ status }) => status !== 'failed');
    const settle = ({ key, status, at }: Claim): string =>
      `You claimed ${key} ${ageOf(Date.parse(at) * 1000)}, and ${status === 'unknown' ? 'never finished' : 'have not finished. Another run of yours may be at it'}. ` +
      `Check whether it took effect, then: ${command('claim', 'done', key, '--agent', agent ?? '')} (or "claim fail", to run it again)`;
    const left = ({ expires_at }: Lease): string => formatDuration(Date.parse(expires_at) - Date.now());
    const resume = (lease: Lease): string =>
      `You hold a lease on ${lease.path} for another ${left(lease)}. Go on with its token, or: ${command('lease', 'release', pathWord(lease.path), '--token', String(lease.token))}`;
    const held = leases
      .filter((lease) => lease.agent !== agent)
      .map((lease) => `${lease.path} (${lease.agent}, ${left(lease)} more)`);
    const unknown = open
      .filter((claim) => claim.agent !== agent && claim.status === 'unknown')
      .map((claim) => `${claim.key} (${claim.agent})`);
    return {
      own: [
        ...open.filter((claim) => claim.agent === agent).map(settle),
        ...leases.filter((lease) => lease.agent === agent).map(resume),
      ],
      others: [
        ...(held.length ? [`Leased by others: ${some(held, 5)}.`] : []),
        ...(unknown.length ? [`Claims with an unknown outcome: ${some(unknown, 5)}.`] : []),
      ],
    };
  } catch (error) {
    return { own: [`Claims and leases cannot be read: ${(error as Error).message}.`], others: [] };
  }
}

/** Each list is one kind of matter. */
export async function attentionFor(
  session: Session,
  state: Current,
  agent: string | undefined,
): Promise<string[][]> {
  const { own, others } = await coordination(session, agent);
  const self = state.agents.find(({ name }) => name === agent);
  const loss = self && lossOf(self, now() - LOSS_AGE);
  const overdue = overdueAgents(session.project.expectEvery, state.agents, now()).filter(
    (one) => one.agent !== agent,
  );
  return [
    ownConflicts(session, state, agent),
    own,
    loss ? [`Warning: ${describeLoss(loss)}`] : [],
    problemsOf(state.agents).map((problem) => `Broken: ${describeProblem(problem)}`),
    overdue.map(
      ({ agent: name, every, since }) =>
        `${name} is overdue: ${since === undefined ? 'it has written nothing' : `it last wrote ${ageOf(since)}`}, and is expected every ${formatDuration(every)}. Its fields may be out of date.`,
    ),
    others,
    state.warnings.map(describeProblem),
  ];
}
