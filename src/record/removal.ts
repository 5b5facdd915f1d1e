// `unset --all`, and what its writer is known to have seen of that which it removes.

import type { Evidence } from '../infer/evidence.js';
import { isSinceBase, standingValue } from '../infer/evidence.js';
import { addNote } from '../model/note.js';
import { overlap, startsWith } from '../model/path.js';
import type { Basis } from '../model/stamp.js';
import type { Path } from '../model/value.js';
import type { Candidate } from '../union/ranking.js';
import { removalOf } from '../union/removals.js';
import type { View } from '../union/view.js';
import type { Draft } from './draft.js';
/** A removal takes the agent's own value, also if that came after the stated base. Its writer is then told. */
export function noteRemovedUnseen(evidence: Evidence, draft: Draft, path: Path): void {
  const [{ base }, own] = [evidence, standingValue(evidence, path)];
  if (own && base?.kind === 'stated' && isSinceBase(evidence, base.state, path, own))
    draft.overwritten.push({ path, value: own.value });
}

/** A merged state, and the parts of it that were shown. */
interface Read {
  state: View;
  paths: readonly Path[];
}

/**
 * It removes what the stated base had, else all. What the remover's reads did not show stays in sight: what came later,
 * what lay beside the part that was read, and the losers of conflicts. A remover that has read nothing there means all of it.
 */
export function removeForAll(evidence: Evidence, draft: Draft, path: Path): void {
  const { agent, rules, base, past, version } = evidence;
  const merged = evidence.merged as View;
  const remove = (states: readonly Candidate[], basis: Basis, places?: Path[]): void =>
    addNote(draft.notes, removalOf(rules, states, path, evidence.stamp(path).at, basis, places));
  const named = version.intent?.seen?.filter((seen) => overlap(path, seen)) ?? [];
  const stated = base?.kind === 'stated' ? base.state : undefined;
  const reads: Read[] = stated
    ? [{ state: stated, paths: [path] }]
    : past.readsOf(agent, path, version.time, overlap);
  if (named.some((seen) => reads.length > 0 || startsWith(path, seen)))
    reads.push({ state: merged, paths: named });
  if (reads.length === 0) {
    remove(merged.statesAt(path), 'proven');
    return;
  }
  const isOfBase = stated !== undefined && named.length === 0;
  const all = (isOfBase ? stated : merged).statesAt(path);
  if (isOfBase) noteRemovedUnseen(evidence, draft, path);
  remove(all, 'unseen');
  for (const { state, paths } of reads) {
    const places = paths.flatMap((shown) =>
      startsWith(path, shown) ? [path] : startsWith(shown, path) ? [shown] : [],
    );
    remove(
      state.statesAt(path).map((one) => ({ ...one, notes: undefined })),
      'proven',
      places,
    );
  }
  remove(
    all.filter((state) => state.agent === agent),
    'proven',
  );
  for (const { path: place, reason, losers } of (isOfBase ? stated : merged).part([path]).whole.conflicts)
    if (reason !== 'dropped' && reason !== 'stale' && startsWith(place, path))
      remove(
        all.filter((state) => losers.some((loser) => loser.agent === state.agent)),
        'unseen',
        [place],
      );
}
