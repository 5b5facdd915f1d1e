// What an agent must deal with, or know of, before it starts. Most urgent first.

import { now } from '../fs/clock.js';
import { type Agent, problemsOf } from '../history/agent.js';
import { formatDuration } from '../model/duration.js';
import { describeProblem, type Problem } from '../model/errors.js';
import { groupBy } from '../model/groups.js';
import { formatPath, itemPath } from '../model/path.js';
import { hasStamp } from '../model/stamp.js';
import { brief, command, pathWord, some } from '../model/text.js';
import { DAY } from '../model/time.js';
import { identity, isFinishing } from '../model/value.js';
import { type ConflictSide, describeConflicts } from '../report/conflicts.js';
import { lossOf } from '../report/losses.js';
import type { Overdue } from '../report/silence.js';
import { suggestionsFor } from '../report/suggestions.js';
import { stampedValueAt } from '../union/fields.js';
import type { Conflict, Party } from '../union/merged.js';
import type { View } from '../union/view.js';
import {
  ageOf,
  describeEdit,
  describeLoss,
  type EditedLines,
  howToEnd,
  isOneNumber,
  shownValue,
} from './advice.js';

const LOSS_AGE = 7 * DAY;

type OpenClaim = Record<'key' | 'status' | 'agent' | 'at', string>;
type HeldLease = Record<'path' | 'agent' | 'expires_at', string> & { token: number };

export interface Holdings {
  claims: OpenClaim[];
  leases: HeldLease[];
}

export interface Situation {
  view: View;
  agents: Agent[];
  warnings: Problem[];
  overdue: Overdue[];
  edits: EditedLines[];
  /** The state as of the agent's last brief. */
  before: View | undefined;
  /** Or why claims and leases cannot be read. */
  held: Holdings | Error;
}

function ownConflicts({ whole, rules }: View, agent: string | undefined): string[] {
  const suggestions = suggestionsFor(whole, rules);
  const isOwn = ({ winner, losers }: Conflict): boolean =>
    agent === undefined || winner.agent === agent || losers.some((side) => side.agent === agent);
  const own = groupBy(whole.conflicts.filter(isOwn), (conflict) => suggestions.get(conflict)?.race);
  const whose = (side: ConflictSide): string =>
    `${side.agent === agent ? 'your' : `${side.agent}'s`} ${side.absent ? 'removal' : shownValue(side, 60)}`;
  const races = describeConflicts(own.get(true) ?? [], suggestions).map((conflict) => {
    const { path, winner, losers, reason, suggestion } = conflict;
    const end =
      suggestion?.keep === winner.agent && reason !== 'dropped'
        ? `Set the right value, or confirm this one: ${suggestion.command}`
        : `To ${reason === 'dropped' && suggestion?.keep && !isOneNumber(conflict) ? 'bring back what was lost' : 'end it'}: ${howToEnd(conflict)}`;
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

/** The agent's values that others have replaced with no proof of having read them, or that it has saved again in vain. Each is told once. */
function replacedValues(
  { view, before }: Pick<Situation, 'view' | 'before'>,
  agent: string | undefined,
): string[] {
  const linesFor = (state: View | undefined): [key: string, line: string][] =>
    (state?.whole.handoffs ?? []).flatMap(({ path, winner, losers }) => {
      const own = losers.find((loser) => loser.agent === agent);
      if (own?.inSight === undefined) return [];
      const held = stampedValueAt(
        state?.states.find((one) => one.agent === agent),
        path,
      );
      const isSavedAgain =
        held && (own.stamp.again || hasStamp(held.stamps, ({ again }) => again !== undefined));
      // That someone has taken or finished a list item is the usual course of things. Opening it again is not.
      if (!isSavedAgain && itemPath(path).length > 0 && !isFinishing(path.at(-1), own.inSight)) return [];
      const [field, fate] = [
        formatPath(path),
        winner.absent ? 'removed' : `replaced with ${shownValue(winner, 60)}`,
      ];
      const line = isSavedAgain
        ? `You had ${field}: ${brief(own.inSight, 60)}, which ${winner.agent} has ${fate}. Saving it again changes nothing. If you mean it anew: ${command('set', '--agent', own.agent, `${field}=VALUE`)}`
        : `You wrote ${field}: ${brief(own.inSight, 60)}, which ${winner.agent} has ${fate}, perhaps without reading it.`;
      return [[`${field} ${identity(own.inSight)} ${Boolean(isSavedAgain)}`, line]];
    });
  const found = linesFor(view);
  const told = new Set(found.length ? linesFor(before).map(([key]) => key) : []);
  return found.flatMap(([key, line]) => (told.has(key) ? [] : line));
}

function timeLeft({ expires_at }: HeldLease): string {
  return formatDuration(Date.parse(expires_at) - Date.now());
}

/** How the agent that holds these goes on with them. */
export function ownHoldings({ claims, leases }: Holdings): string[] {
  const settle = ({ key, status, at, agent }: OpenClaim): string =>
    `You claimed ${key} ${ageOf(Date.parse(at) * 1000)}, and ${status === 'unknown' ? 'never finished' : 'have not finished. Another run of yours may be at it'}. ` +
    `Check whether it took effect, then: ${command('claim', 'done', key, '--agent', agent)} (or "claim fail", to run it again)`;
  const resume = (lease: HeldLease): string =>
    `You hold a lease on ${lease.path} for another ${timeLeft(lease)}. Unless this run took it, another run of yours may be at it: then leave the path alone. To end it: ${command('lease', 'release', pathWord(lease.path), '--token', String(lease.token))}`;
  return [...claims.map(settle), ...leases.map(resume)];
}

/** The agent's own claims and leases, and what it should know of others'. */
function coordination(
  holdings: Holdings | Error,
  agent: string | undefined,
): { own: string[]; others: string[] } {
  if (holdings instanceof Error)
    return { own: [`Claims and leases cannot be read: ${holdings.message}.`], others: [] };
  const { claims, leases } = holdings;
  const open = claims.filter(({ status }) => status !== 'failed');
  const held = leases
    .filter((lease) => lease.agent !== agent)
    .map((lease) => `${lease.path} (${lease.agent}, ${timeLeft(lease)} more)`);
  const unknown = open
    .filter((claim) => claim.agent !== agent && claim.status === 'unknown')
    .map((claim) => `${claim.key} (${claim.agent})`);
  return {
    own: ownHoldings({
      claims: open.filter((claim) => claim.agent === agent),
      leases: leases.filter((lease) => lease.agent === agent),
    }),
    others: [
      ...(held.length ? [`Leased by others: ${some(held, 5)}.`] : []),
      ...(unknown.length ? [`Claims with an unknown outcome: ${some(unknown, 5)}.`] : []),
    ],
  };
}

function ownLoss(agents: Agent[], agent: string | undefined): string[] {
  const self = agents.find(({ name }) => name === agent);
  const loss = self && lossOf(self, now() - LOSS_AGE);
  return loss ? [`Warning: ${describeLoss(loss)}`] : [];
}

/** The matters that an edit of the agent's own file can bring about. */
export function afterEdit(
  state: Pick<Situation, 'view' | 'before' | 'agents' | 'warnings'>,
  agent: string,
): { broken: string[]; other: string[] } {
  const self = state.agents.filter(({ name }) => name === agent);
  return {
    broken: problemsOf(self).map(
      (problem) =>
        `Your state file is broken, and none of this edit counts until you mend it: ${describeProblem(problem)}`,
    ),
    other: [
      ...ownConflicts(state.view, agent),
      ...replacedValues(state, agent),
      ...ownLoss(self, agent),
      ...state.warnings.filter(({ file }) => file === self[0]?.source?.file).map(describeProblem),
    ],
  };
}

/** Each list is one kind of matter. */
export function attentionFor(state: Situation, agent: string | undefined): string[][] {
  const { own, others } = coordination(state.held, agent);
  const overdue = state.overdue.filter((one) => one.agent !== agent);
  return [
    ownConflicts(state.view, agent),
    own,
    state.edits.map(describeEdit),
    replacedValues(state, agent),
    ownLoss(state.agents, agent),
    problemsOf(state.agents).map((problem) => `Broken: ${describeProblem(problem)}`),
    overdue.map(
      ({ agent: name, every, since }) =>
        `${name} is overdue: ${since === undefined ? 'it has written nothing' : `it last wrote ${ageOf(since)}`}, and is expected every ${formatDuration(every)}. Its fields may be out of date.`,
    ),
    others,
    state.warnings.map(describeProblem),
  ];
}
