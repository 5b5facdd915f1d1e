import { now } from '../fs/clock.js';
import { formatDuration } from '../model/duration.js';
import { brief, command, plural, some } from '../model/text.js';
import { isDigits, NAMING_KEYS, same } from '../model/value.js';
import type { ChangeInfo } from '../report/changes.js';
import type { ConflictInfo, ConflictSide } from '../report/conflicts.js';
import type { Loss } from '../report/losses.js';

export function shownValue(
  { value, absent }: Pick<ConflictSide, 'value' | 'absent'>,
  length?: number,
): string {
  return absent ? 'no value' : brief(value, length);
}

export function isOneNumber({ winner, losers: [loser] }: ConflictInfo): boolean {
  return loser !== undefined && isDigits(loser.value) && same(loser.value, winner.value);
}

export function whyItWon(conflict: ConflictInfo): string {
  const { path, reason, tie, winner, losers } = conflict;
  const [loser] = losers;
  if (tie) return `a tie in time, and the name ${winner.agent} sorts last`;
  if (isOneNumber(conflict) && reason === 'stale')
    return `${loser?.agent}'s number was taken for the total that it had read, and not added to the others' counts`;
  if (isOneNumber(conflict) && (reason === 'dropped' || reason === 'newest'))
    return 'two changes came to the same number, so one of them has not counted';
  return {
    newest: `${winner.agent} changed it last, without knowing the other ${losers.length > 1 ? 'values' : 'value'}`,
    kind: `${winner.agent} changed it last, which picks between map, list and scalar`,
    owner: `${winner.agent} owns this field`,
    rule: "the field's rule leaves the other values out",
    stale: loser?.absent
      ? `${loser.agent} left it out of a save, which removes nothing for other agents`
      : `${loser?.agent} seems to have sent back an older state, so its value was held back`,
    dropped:
      !winner.absent && NAMING_KEYS.some((key) => path.endsWith(`].${key}`))
        ? 'the item has another title than when it was worked on or read. If this is a new item, give it a new id'
        : `a later write or git took back this write of ${loser?.agent}'s, and may not have seen it`,
    duplicate:
      loser?.agent === winner.agent
        ? `${winner.agent} lists two items with this id`
        : `${winner.agent} and ${loser?.agent} have each added an item with this id`,
    handoff: losers.some(({ presumed }) => presumed)
      ? 'whoever replaced the older value is presumed to have known it'
      : 'the older value was known to whoever replaced it',
  }[reason];
}

export function howToEnd({ path, reason, winner, losers, suggestion }: ConflictInfo): string {
  const agent = losers[0]?.agent ?? '';
  if (!suggestion) return 'nothing to do';
  if (suggestion.rule || suggestion.keep) return suggestion.command;
  if (reason === 'duplicate') return `give one of the two another id in ${winner.agent}'s file`;
  return `have ${agent} write what it means, with ${command('set', '--agent', agent, `${path}=VALUE`)}, or unset it`;
}

/** What the writer who made a conflict is told. */
export function toldToWriter(conflict: ConflictInfo, writer: string): string {
  const { path, reason, winner, losers } = conflict;
  const [own] = losers;
  if (reason === 'stale' && own)
    return `${path}: your ${shownValue(own)} looks like a stale copy, and was held back; ${shownValue(winner)} stands. If you meant it, set it alone`;
  if (winner.agent !== writer || own?.agent === writer) return `${path} is a conflict: ${whyItWon(conflict)}`;
  const values = losers.map((loser) => `${loser.agent}'s ${shownValue(loser)}`);
  return `${path}: this overrides ${some(values, 3)}, so it is now a conflict`;
}

export function describeLoss({ agent, removed, reset, undo }: Loss): string {
  const parts = [
    removed && `lost ${plural(removed, 'value')}`,
    ...reset.slice(0, 3).map(({ path, from, to }) => `took ${path} from ${from} to ${to}`),
  ];
  return `an edit of ${agent}'s file ${parts.filter(Boolean).join(' and ')}. If that was not meant: ${undo}`;
}

export function ageOf(at: number): string {
  const millis = (now() - at) / 1000;
  return millis < 1000 ? 'just now' : `${formatDuration(millis)} ago`;
}

/** What someone did to STATE.md itself. */
export interface EditedLines {
  added: string[];
  removed: string[];
}

export const DISMISSING = "Put it into an agent's own file, then run `hermes-state resolve --dismiss`.";

export function linesOfEdit({ added, removed }: EditedLines): string[] {
  return [
    ...added.map((line) => `added ${brief(line, 120)}`),
    ...removed.map((line) => `removed ${brief(line, 120)}`),
  ];
}

export function describeEdit(edit: EditedLines): string {
  return `Someone edited STATE.md, which changes no field: ${some(linesOfEdit(edit), 3)}. ${DISMISSING}`;
}

export function revealedText({ revealed }: ChangeInfo): string {
  return revealed ? `brings back ${revealed.agent}'s older ${brief(revealed.value)}` : '';
}

export function describeReturn(change: ChangeInfo): string {
  return `${change.agent} withdrew ${change.path}, which ${revealedText(change)}`;
}
