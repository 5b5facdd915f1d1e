import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseMarkdownState } from '../../src/formats/markdown.ts';
import { HermesError } from '../../src/model/errors.ts';
import { toJson, toPlain } from '../../src/model/plain.ts';

const read = (text) => toPlain(parseMarkdownState('STATE.md', text));
const usual = readFileSync(new URL('../../fixtures/handwritten/STATE.md', import.meta.url), 'utf8');

test('the usual STATE.md', () => {
  expect(read(usual)).toEqual({
    title: 'STATE: repository upkeep',
    current_run: { last_run: '2026-09-10T14:00:15Z', status: 'idle', current_batch: 12 },
    progress: { pull_requests_reviewed: 47, pages_rebuilt: 8 },
    lessons_learned: ['2026-09-08: the API pages at 100 items', 'Build the docs before checking their links'],
    idempotency_keys: ['comment-pr-46', 'comment-pr-47'],
    checkpoints: [
      { step: 'fetch', key: 'batch-12', status: 'done', time: '14:00' },
      { step: 'review', key: 'batch-12-review', status: 'pending', time: null },
    ],
    notes: 'The docs job pauses during a release.',
  });
});

test('a byte order mark, CRLF and non-breaking spaces after markers change nothing', () => {
  expect(read(usual.replace(/^(-|#+) /gm, '$1\u00A0'))).toEqual(read(usual));
  expect(read(`\uFEFF${usual.replaceAll('\n', '\r\n')}`)).toEqual(read(usual));
});

test.each([
  ['## 当前运行\n- **状态**：运行中\n- **批次：** 3\n', { 当前运行: { 状态: '运行中', 批次: 3 } }],
  ['## 🚀 Größe\n**Zip:** 01234\n**SHA**: `61e9540`\n', { größe: { zip: '01234', sha: '61e9540' } }],
  ['## Run\n- Status: idle\n- Last run: 12:30\n', { run: { status: 'idle', last_run: '12:30' } }],
  ['## Run\n- **A**:\n  - **B**: 1\n### Deep\n- x\n', { run: { a: { b: 1 }, deep: ['x'] } }],
  [
    '## Todo\n- [x] one\n- [ ] two\n',
    {
      todo: [
        { text: 'one', done: true },
        { text: 'two', done: false },
      ],
    },
  ],
  [
    '## A\n- **K**: 1\n- **K**: 2\n- loose\n\nProse.\n',
    { a: { k: 1, k_2: 2, items: ['loose'], notes: 'Prose.' } },
  ],
  [
    '## Idempotency Keys\n- [x] a\n- [ ] b\n',
    {
      idempotency_keys: [
        { key: 'a', status: 'done' },
        { key: 'b', status: 'pending' },
      ],
    },
  ],
  [
    '## Idempotency Keys\n- pr-1: done\n- **pr-2**: Failed twice\n- `pr-3` at noon\n- a:b\n',
    {
      idempotency_keys: [
        { key: 'pr-1', status: 'done' },
        { key: 'pr-2', status: 'failed', note: 'Failed twice' },
        { key: 'pr-3', status: 'done', note: 'at noon' },
        'a:b',
      ],
    },
  ],
  ['## CI\n- Status: red\n- a rerun is planned\n', { ci: { status: 'red', items: ['a rerun is planned'] } }],
  [
    '## Idempotency Keys (never twice)\n- pr-1 (2026-12-30)\n',
    { idempotency_keys: [{ note: '(never twice)' }, { key: 'pr-1', status: 'done', note: '(2026-12-30)' }] },
  ],
  ['_Last updated: 2026-12-30 14:05 UTC_\n', { last_updated: '2026-12-30 14:05 UTC' }],
  ['---\nphase: 2\n---\n# Job\nText.\n', { phase: 2, title: 'Job', notes: 'Text.' }],
  ['# state\nrun:\n  status: idle\n', { run: { status: 'idle' } }],
  ['# Job\n```yaml\nrun: {n: 1}\n```\n', { title: 'Job', run: { n: 1 } }],
])('%j', (text, expected) => expect(read(text)).toEqual(expected));

test('a fault in YAML is reported at its line, not taken for prose', () => {
  expect(() => read('status: ok\nnotes: use config: ports\n')).toThrow('STATE.md:2:8');
  expect(() => read('---\na: 1\na: 2\n---\n')).toThrow('STATE.md:3:1 has a duplicate key');
});

test('no word is ever dropped', () => {
  const shapes = [
    '# @',
    '## @',
    '### @ `@`',
    '@\n===',
    '- @',
    '- **@**: @',
    '- @: @',
    '  - **@:** @',
    '    - @',
    '1. @',
    '- [x] @',
    '- [ ] **@**: @',
    '**@**: @',
    '@: @',
    '@ *@* [@](@)',
    '> @',
    '```@\n@\n```',
    '```',
    '<!-- @ -->',
    '<div>@</div>',
    '[@]: @',
    '| @ | @ |\n|---|---|\n| @ | @ |',
    '| @ | @ | @ |\n|-|-|-|\n| @ | @ | @ |',
    '| @ | @ | @ | @ |',
    '---',
    '',
    '',
    '\t@',
    '-',
    '## Lessons Learned',
    '## Idempotency Keys',
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...shapes), { minLength: 1, maxLength: 12 }), (lines) => {
      let count = 0;
      const text = `## Start\n${lines.join('\n')}\n`.replaceAll('@', () => `w${count++}x`);
      const kept = toJson(parseMarkdownState('STATE.md', text));
      expect((text.match(/w\d+x/g) ?? []).filter((word) => !kept.includes(word))).toEqual([]);
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});

test('any text is read, or refused by place', () => {
  const text = fc.string({
    unit: fc.constantFrom(...'#*_-|:`>[]\\ \n\ta1：', '---\n', '**', '- '),
    maxLength: 60,
  });
  fc.assert(
    fc.property(text, (typed) => {
      try {
        expect(parseMarkdownState('STATE.md', typed) ?? new Map()).toBeInstanceOf(Map);
      } catch (error) {
        expect(error).toBeInstanceOf(HermesError);
      }
    }),
    { numRuns: Number(process.env.RUNS ?? 3000) },
  );
});
