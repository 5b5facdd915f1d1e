import type { Problem } from '../model/errors.js';
import type { Calendar } from '../model/weeks.js';
import { encodeEntry } from './codec.js';
import { loadSegment, segmentText } from './segment-text.js';
import {
  dayOf,
  listSegments,
  newSegment,
  type Segment,
  startOf,
  startText,
  startTime,
  writerOf,
} from './segments.js';
import { type Entry, parentsOf, replay, type Snapshot, timeOfId } from './snapshot.js';
import { withoutTwins } from './twins.js';

const SEGMENT_BYTES = 32 * 1024;
/** A replay reads at most this much past its checkpoint, or as much as the checkpoint itself. */
const REPLAY_BYTES = 16 * 1024;
/** A segment can be damaged with no change to its folder, so the cache checks this many itself. */
const WATCHED_SEGMENTS = 4;

type Chain = [Entry, ...Entry[]];

function newestFirst(a: Entry, b: Entry): number {
  return b.at - a.at || (a.id < b.id ? 1 : -1);
}

/** One agent's history: read lazily from the newest end, with new entries held until they are written. */
export class History {
  /** Entries that are not on disk yet. */
  pending: Entry[] = [];
  /** What to write for the entries that `flush` has placed, by file name. */
  readonly unwritten = new Map<string, string>();
  /** What is wrong with the segments that were read. Their good lines are used. */
  readonly damage: Problem[] = [];
  private listing: ReturnType<typeof listSegments> | undefined;
  private readonly loaded = new Map<Segment, Entry[]>();
  /** Whether segments from before the last checkpoint have come in since, which may end in a head of their own. */
  private hasArrivals = false;
  private watchedSegments: Segment[] | undefined;
  private readonly byId = new Map<string, Entry>();
  private readonly lines = new Map<Entry, string>();
  /** Per entry added here: the bytes of its checkpoint, and of the entries since. */
  private weights: Map<string, [checkpoint: number, since: number]> | undefined;

  constructor(
    readonly folder: string,
    /** The folder as messages name it. */
    readonly label: string,
    private readonly only?: string,
  ) {}

  /** The stored history, read only for its changes under one top-level key. `segments` spares listing them. */
  about(key: string, segments?: Segment[]): History {
    const history = new History(this.folder, this.label, key);
    history.listing = segments && { jsonl: segments, 'report.json': [] };
    return history;
  }

  get segments(): Segment[] {
    this.listing ??= listSegments(this.folder);
    return this.listing.jsonl;
  }

  get reportVersions(): Segment[] {
    this.listing ??= listSegments(this.folder);
    return this.listing['report.json'];
  }

  bytesOf(entry: Entry): number {
    return Buffer.byteLength(this.lines.get(entry) ?? '');
  }

  entriesIn(name: Segment): Entry[] {
    let entries = this.loaded.get(name);
    if (!entries) {
      const { lines, damage } = loadSegment(`${this.folder}/${name}`, `${this.label}/${name}`, this.only);
      if (damage) this.damage.push(damage);
      entries = lines.map(([entry, line]) => {
        this.byId.set(entry.id, entry);
        this.lines.set(entry, line);
        return entry;
      });
      this.loaded.set(name, entries);
    }
    return entries;
  }

  /** The newest of the segments that had been read when this was first asked. */
  watched(): Segment[] {
    this.watchedSegments ??= [...this.loaded.keys()].sort().slice(-WATCHED_SEGMENTS);
    return this.watchedSegments;
  }

  /** How many segments start no later than `start`. */
  private countUpTo(start: string): number {
    let [low, high] = [0, this.segments.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (startOf(this.segments[middle] as Segment) <= start) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  find(id: string): Entry | undefined {
    if (this.byId.has(id)) return this.byId.get(id);
    const start = startText(timeOfId(id));
    for (let i = this.countUpTo(start) - 1; i >= 0 && !this.byId.has(id); i--) {
      const segment = this.segments[i] as Segment;
      if (dayOf(segment) !== dayOf(start)) break;
      this.entriesIn(segment);
    }
    return this.byId.get(id);
  }

  /** An entry, then its parent, and so on. */
  *ancestry(id: string | undefined): Iterable<Entry> {
    for (let entry = id && this.find(id); entry; entry = entry.parent && this.find(entry.parent)) yield entry;
  }

  /** The newest stored entry, if it cannot be replayed because an entry before it is missing. */
  orphan(): Entry | undefined {
    const last = this.segments.at(-1);
    const entry = last && this.entriesIn(last).at(-1);
    return entry && !this.chainTo(entry) ? entry : undefined;
  }

  /** Back to a checkpoint or the first entry. Undefined if a link is missing, as after a checkout. */
  private chainTo(end: Entry): Chain | undefined {
    const chain = [end];
    for (let entry = end; !entry.checkpoint && entry.parent !== undefined; ) {
      const parent = this.find(entry.parent);
      if (!parent) return undefined;
      chain.push(parent);
      entry = parent;
    }
    return chain.reverse() as Chain;
  }

  /** The segments that can hold an entry of the span: each writer's last before it, and those in it. */
  private spanning(from: number, to: number): Segment[] {
    if (from === 0 && !Number.isFinite(to)) return this.segments;
    const start = startText(from);
    const first = this.countUpTo(start);
    const earlier = new Map<string, Segment>();
    for (let i = first - 1; i >= 0; i--) {
      const segment = this.segments[i] as Segment;
      if (dayOf(segment) !== dayOf(start)) break;
      if (!earlier.has(writerOf(segment))) earlier.set(writerOf(segment), segment);
    }
    return [
      ...earlier.values(),
      ...this.segments.slice(first, Number.isFinite(to) ? this.countUpTo(startText(to)) : undefined),
    ];
  }

  /** Every entry from `from` up to but not including `to`, twins and all. */
  allBetween(from: number, to = Number.POSITIVE_INFINITY): Entry[] {
    const stored = this.spanning(from, to).flatMap((segment) => this.entriesIn(segment));
    return [...stored, ...this.pending].filter(({ at }) => from <= at && at < to);
  }

  between(from: number, to = Number.POSITIVE_INFINITY): Entry[] {
    const all = this.allBetween(from, to);
    return all.length < 2 ? all : withoutTwins([...new Map(all.map((entry) => [entry.id, entry])).values()]);
  }

  /** The entries since `from`. Of a very busy agent, only the newest segments that hold `enough` of them. */
  latest(from: number, enough: number): Entry[] {
    let count = 0;
    const oldest = this.segments.findLast((segment) => {
      if (startTime(segment) > from) count += this.entriesIn(segment).length;
      return startTime(segment) <= from || count >= enough;
    });
    return this.between(oldest ? Math.max(from, startTime(oldest)) : from);
  }

  /** The chain to the newest entry before `time` that has a whole one. */
  private chainBefore(time: number): Chain | undefined {
    const consider = (entries: Entry[]): Chain | undefined => {
      const ranked = entries.filter(({ at }) => at < time).sort(newestFirst);
      for (const entry of ranked) {
        // A merge that raced a write recorded the same version with less knowledge.
        const twin = ranked.find(({ hash, source }) => hash === entry.hash && source === 'write');
        const raced = twin && entry.source !== 'write' && twin.at > timeOfId(entry.parent ?? '0');
        const chain = (raced && this.chainTo(twin)) || this.chainTo(entry);
        if (chain) return chain;
      }
      return undefined;
    };
    let end = Number.isFinite(time) ? this.countUpTo(startText(time - 1)) : this.segments.length;
    let best = consider(this.pending);
    while (end > 0) {
      const day = dayOf(this.segments[end - 1] as Segment);
      const ofDay = this.segments.slice(this.countUpTo(day), end);
      const lasts = [...new Map(ofDay.map((segment) => [writerOf(segment), segment])).values()];
      const entriesOf = (segments: Segment[]): Entry[] =>
        segments.flatMap((segment) => this.entriesIn(segment));
      const chain = consider(entriesOf(lasts)) ?? consider(entriesOf(ofDay));
      if (chain && (!best || newestFirst(chain.at(-1) as Entry, best.at(-1) as Entry) < 0)) best = chain;
      end = chain ? 0 : end - ofDay.length;
    }
    return best;
  }

  /** The agent's newest state, then any other heads that no entry has joined yet. */
  heads(): Snapshot[] {
    const chain = this.chainBefore(Number.POSITIVE_INFINITY);
    if (!chain) return [];
    const [{ checkpoint, at, segments }] = chain;
    this.hasArrivals = segments !== undefined && segments !== this.countUpTo(startText(at - 1));
    const entries = this.allBetween(checkpoint && !this.hasArrivals ? at : 0);
    const taken = new Set([chain.at(-1)?.id, ...entries.flatMap(parentsOf)]);
    const isOpen = (end: Entry): boolean => !taken.has(end.id) && !(checkpoint && end.format && end.at < at);
    const ends = entries.filter((end) => isOpen(end) && taken.add(end.id)).sort(newestFirst);
    return [chain, ...ends.map((end) => this.chainTo(end))].flatMap((one) => (one ? replay(one) : []));
  }

  snapshotOf(id: string): Snapshot | undefined {
    const entry = this.find(id);
    const chain = entry && this.chainTo(entry);
    return chain && replay(chain);
  }

  /** The latest state that had this content, of those that stood at `since` or later. */
  snapshotWith(hash: string | null, since: number): Snapshot | undefined {
    const entry = this.allBetween(Math.max(0, since))
      .filter((one) => one.hash === hash)
      .sort(newestFirst)[0];
    const state = entry ? this.snapshotOf(entry.id) : this.snapshotBefore(Math.max(1, since));
    return state?.hash === hash ? state : undefined;
  }

  entryBefore(time: number): Entry | undefined {
    return this.chainBefore(time)?.at(-1);
  }

  snapshotBefore(time: number): Snapshot | undefined {
    const chain = this.chainBefore(time);
    return chain && replay(chain);
  }

  private weightOf(id: string): [checkpoint: number, since: number] {
    const known = this.weights?.get(id);
    if (known) return known;
    const [first, ...rest] = this.chainTo(this.find(id) as Entry) as Chain;
    return [this.bytesOf(first), rest.reduce((sum, entry) => sum + this.bytesOf(entry), 0)];
  }

  /** Takes a new entry. It becomes a checkpoint once a replay would cost more than one does. */
  add(entry: Entry, { value, stamps, notes, file }: Snapshot): void {
    let line = encodeEntry(entry);
    const [checkpoint, since] = entry.parent === undefined ? [0, 0] : this.weightOf(entry.parent);
    const grown = since + line.length;
    // After damage, a new entry must not depend on a segment that may be deleted.
    if (
      entry.parent !== undefined &&
      (grown > Math.max(REPLAY_BYTES, checkpoint) || this.damage.length > 0 || this.hasArrivals)
    ) {
      entry.checkpoint = { value, stamps, notes, file };
      this.hasArrivals = false;
      line = encodeEntry(entry);
    }
    this.weights ??= new Map();
    this.weights.set(
      entry.id,
      entry.checkpoint || entry.parent === undefined ? [line.length, 0] : [checkpoint, grown],
    );
    this.lines.set(entry, line);
    this.byId.set(entry.id, entry);
    this.pending.push(entry);
  }

  /** Places the pending entries in segments. Their new text is then in `unwritten`. */
  flush(writer: string, calendar: Calendar): void {
    this.pending.sort((a, b) => a.at - b.at);
    const [first] = this.pending;
    if (!first) return;
    // No segment of an earlier day could take them.
    const day = dayOf(startText(first.at));
    let segment = this.segments.slice(this.countUpTo(day)).findLast((one) => writerOf(one) === writer);
    const sizeOf = (entries: Entry[]): number => entries.reduce((sum, one) => sum + this.bytesOf(one), 0);
    let size = segment ? sizeOf(this.entriesIn(segment)) : 0;
    const changed = new Set<Segment>();
    for (const entry of this.pending) {
      const isSound = this.damage.every(({ file }) => file !== `${this.label}/${segment}`);
      const last = segment && isSound ? this.entriesIn(segment).at(-1) : undefined;
      const fits = segment && last && last.at <= entry.at && calendar.together(startTime(segment), entry.at);
      if (!segment || !fits || (size > SEGMENT_BYTES && last.at < entry.at)) {
        const fresh = newSegment(entry.at, writer, 'jsonl');
        const before = this.segments.findLastIndex((one) => one <= fresh);
        if (this.segments[before] !== fresh) {
          this.segments.splice(before + 1, 0, fresh);
          this.loaded.set(fresh, []);
        }
        [segment, size] = [fresh, 0];
      }
      if (entry.checkpoint) {
        entry.segments = this.countUpTo(startText(entry.at - 1));
        this.lines.set(entry, encodeEntry(entry));
      }
      this.entriesIn(segment).push(entry);
      size += this.bytesOf(entry);
      changed.add(segment);
    }
    for (const name of changed)
      this.unwritten.set(
        name,
        segmentText(this.entriesIn(name).map((entry) => this.lines.get(entry) as string)),
      );
    this.pending = [];
  }
}
