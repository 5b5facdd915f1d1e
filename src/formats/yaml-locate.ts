import { isMap, isScalar, isSeq, type ParsedNode } from 'yaml';
import type { Path } from '../model/value.js';
import { parseYaml } from './yaml.js';

function pairOf(node: unknown, key: string): { key: unknown; value: unknown } | undefined {
  return isMap(node) ? node.items.find((pair) => isScalar(pair.key) && pair.key.source === key) : undefined;
}

/** Where a field stands in a YAML text, or the nearest thing around it that does. */
export function offsetOf(root: ParsedNode | undefined, path: Path): number {
  let [node, offset]: [unknown, number] = [root, 0];
  for (const step of path) {
    const hasId = (item: unknown): boolean =>
      typeof step !== 'string' && (pairOf(item, step.by)?.value as { source?: string })?.source === step.id;
    const pair = typeof step === 'string' ? pairOf(node, step) : undefined;
    node = pair ? pair.value : isSeq(node) ? node.items.find(hasId) : undefined;
    offset = ((pair?.key ?? node) as ParsedNode | undefined)?.range[0] ?? offset;
  }
  return offset;
}

export function locator(text: string): (path: Path) => number {
  const { root } = parseYaml('', text);
  return (path) => text.slice(0, offsetOf(root, path)).split('\n').length;
}
