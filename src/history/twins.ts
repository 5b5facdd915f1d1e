import { byCodePoint } from '../model/value.js';
import { type Entry, timeOfId } from './snapshot.js';

/**
 * Two branches, or a merge racing a write, may each record the same version. Keeps one of them:
 * the write, else the first. A real return to old content differs: its span starts later.
 */
export function withoutTwins(entries: Entry[]): Entry[] {
  const startOf = ({ parent }: Entry): number => (parent ? timeOfId(parent) : -1);
  const kept = new Map<string | null, Entry[]>();
  const ranked = [...entries].sort(
    (a, b) =>
      Number(b.source === 'write') - Number(a.source === 'write') || a.at - b.at || byCodePoint(a.id, b.id),
  );
  for (const entry of ranked) {
    const peers = kept.get(entry.hash) ?? [];
    const isTwin = (peer: Entry): boolean => startOf(peer) < entry.at && startOf(entry) < peer.at;
    if (entry.source === 'write' || !peers.some(isTwin)) peers.push(entry);
    kept.set(entry.hash, peers);
  }
  return [...kept.values()].flat().sort((a, b) => a.at - b.at);
}
