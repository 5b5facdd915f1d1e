import { isMap, isScalar, isSeq, type ParsedNode } from 'yaml';
import type { Path } from '../model/value.js';
import { parseYaml } from './yaml.js';

/** Gives the line of a field in a YAML text, or of the nearest thing around it that stands there. */
export function locator(text: string): (path: Path) => number {
  const { root } = parseYaml('', text);
  const pairOf = (node: unknown, key: string): { key: unknown; value: unknown } | undefined =>
    isMap(node) ? node.items.find((pair) => isScalar(pair.key) && pair.key.source === key) : undefined;
  return (path) => {
    let [node, offset]: [unknown, number] = [root, 0];
    for (const step of path) {
      const hasId = (item: unknown): boolean =>
        typeof step !== 'string' && (pairOf(item, step.by)?.value as { source?: string })?.source === step.id;
      const pair = typeof step === 'string' ? pairOf(node, step) : undefined;
      node = pair ? pair.value : isSeq(node) ? node.items.find(hasId) : undefined;
      offset = ((pair?.key ?? node) as ParsedNode | undefined)?.range[0] ?? offset;
    }
    return text.slice(0, offset).split('\n').length;
  };
}
