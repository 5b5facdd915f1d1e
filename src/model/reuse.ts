// Ways for a process that stays up to spare work that it has just done. They never change a result.

/** Like `map`, but an item that is the very one that stood at its index in the last call keeps its result. */
export function reusing<T, R>(): (items: readonly T[], work: (item: T) => R) => R[] {
  let [lastItems, lastResults]: [readonly T[], R[]] = [[], []];
  return (items, work) => {
    lastResults = items.map((item, i) => (item === lastItems[i] ? (lastResults[i] as R) : work(item)));
    lastItems = items;
    return lastResults;
  };
}

/** A map that keeps only the keys that were set last. */
export class LastFew<K, V> extends Map<K, V> {
  constructor(private readonly limit: number) {
    super();
  }

  override set(key: K, value: V): this {
    this.delete(key);
    if (this.size >= this.limit) this.delete(this.keys().next().value as K);
    return super.set(key, value);
  }
}
