import { textOf } from '../fs/read.js';
import type { Calendar } from '../model/weeks.js';
import { decodeEntry, encodeEntry } from './codec.js';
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
import { advance, cloneSnapshot, type Entry, replay, type Snapshot, timeOfId } from './snapshot.js';
import { withoutTwins } from './twins.js';

const SEGMENT_BYTES = 32 * 1024;
/** A replay reads at most this much past its checkpoint, or as much as the checkpoint itself. */
const REPLAY_BYTES = 16 * 1024;
const MAX_FORKS = 8;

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
  /** Whether a file that was read was empty, as one is that git has made but not yet filled. */
  unfilled = false;
  private listing: ReturnType<typeof listSegments> | undefined;
  private readonly loaded = new Map<string, { text: string; entries: Entry[] }>();
  private readonly byId = new Map<string, Entry>();
  private readonly lines = new Map<Entry, string>();
  /** Per entry added here: the bytes of its checkpoint, and of the entries since. */
  private readonly weights = new Map<string, [checkpoint: number, since: number]>();

  constructor(
    readonly folder: string,
    /** The folder as messages name it. */
    readonly label: string,
  ) {}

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
    let segment = this.loaded.get(name);
    if (!segment) {
      const path = `${this.folder}/${name}`;
      const text = (textOf(path) ?? '').replaceAll('\r\n', '\n');
      this.unfilled ||= text === '';
      const entries = text.split('\n').flatMap((line, i) => {
        if (line === '') return [];
        const entry = decodeEntry(`${this.label}/${name}`, i + 1, line);
        this.byId.set(entry.id, entry);
        this.lines.set(entry, `${line}\n`);
        return entry;
      });
      segment = { text, entries };
      this.loaded.set(name, segment);
    }
    return segment.entries;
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

  private find(id: string): Entry | undefined {
    if (this.byId.has(id)) return this.byId.get(id);
    const start = startText(timeOfId(id));
    for (let i = this.countUpTo(start) - 1; i >= 0 && !this.byId.has(id); i--) {
      const segment = this.segments[i] as Segment;
      if (dayOf(segment) !== dayOf(start)) break;
      this.entriesIn(segment);
    }
    return this.byId.get(id);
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
    return withoutTwins([...new Map(this.allBetween(from, to).map((entry) => [entry.id, entry])).values()]);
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

  /** The agent's newest state, then the ends of any other forks that no entry has taken in yet. */
  heads(): Snapshot[] {
    const chain = this.chainBefore(Number.POSITIVE_INFINITY);
    if (!chain) return [];
    const entries = this.allBetween(chain[0].checkpoint ? chain[0].at : 0);
    const taken = new Set([
      chain.at(-1)?.id,
      ...entries.flatMap(({ parent, joins }) => [parent, ...(joins ?? [])]),
    ]);
    const ends = entries.filter(({ id }) => !taken.has(id) && taken.add(id)).sort(newestFirst);
    const forks = ends.slice(0, MAX_FORKS).map((end) => this.chainTo(end));
    return [chain, ...forks].flatMap((one) => (one ? replay(one) : []));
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

  snapshotBefore(time: number): Snapshot | undefined {
    const chain = this.chainBefore(time);
    return chain && replay(chain);
  }

  /** The state at `since` and after each later entry. Each is valid until the next is asked for. */
  *statesSince(since: number): Iterable<Snapshot> {
    const start = this.snapshotBefore(since);
    let state = start && cloneSnapshot(start);
    if (state) yield state;
    for (const entry of this.between(since)) {
      state = entry.parent === state?.id ? advance(state, entry) : (this.snapshotOf(entry.id) ?? state);
      if (state) yield state;
    }
  }

  private weightOf(id: string): [checkpoint: number, since: number] {
    const known = this.weights.get(id);
    if (known) return known;
    const [first, ...rest] = this.chainTo(this.find(id) as Entry) as Chain;
    return [this.bytesOf(first), rest.reduce((sum, entry) => sum + this.bytesOf(entry), 0)];
  }

  /** Takes a new entry. It becomes a checkpoint once a replay would cost more than one does. */
  add(entry: Entry, { value, stamps, cuts, drafts }: Snapshot): void {
    let line = encodeEntry(entry);
    const [checkpoint, since] = entry.parent === undefined ? [0, 0] : this.weightOf(entry.parent);
    const grown = since + line.length;
    if (entry.parent !== undefined && grown > Math.max(REPLAY_BYTES, checkpoint)) {
      entry.checkpoint = { value, stamps, cuts, drafts };
      line = encodeEntry(entry);
    }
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
    for (const entry of this.pending) {
      const last = segment && this.entriesIn(segment).at(-1);
      const text = (segment && this.loaded.get(segment)?.text) ?? '';
      const fits = segment && last && last.at <= entry.at && calendar.together(startTime(segment), entry.at);
      if (!segment || !fits || (text.length > SEGMENT_BYTES && last.at < entry.at)) {
        const fresh = newSegment(entry.at, writer, 'jsonl');
        const before = this.segments.findLastIndex((one) => one <= fresh);
        if (this.segments[before] !== fresh) {
          this.segments.splice(before + 1, 0, fresh);
          this.loaded.set(fresh, { text: '', entries: [] });
        }
        segment = fresh;
      }
      this.entriesIn(segment).push(entry);
      const stored = this.loaded.get(segment) as { text: string };
      stored.text += (/[^\n]$/.test(stored.text.slice(-1)) ? '\n' : '') + this.lines.get(entry);
      this.unwritten.set(segment, stored.text);
    }
    this.pending = [];
  }
}
