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
    checkpoints: {
      items: [
        { step: 'fetch', key: 'batch-12', status: 'done', time: '14:00' },
        { step: 'review', key: 'batch-12-review', status: 'pending', time: null },
      ],
    },
    notes: { notes: 'The docs job pauses during a release.' },
  });
});

test('a byte order mark, CRLF and non-breaking spaces after markers change nothing', () => {
  expect(read(usual.replace(/^(-|#+) /gm, '$1\u00A0'))).toEqual(read(usual));
  expect(read(`\uFEFF${usual.replaceAll('\n', '\r\n')}`)).toEqual(read(usual));
});

test.each([
  ['## 当前运行\n- **状态**：运行中\n- **批次：** 3\n', { 当前运行: { 状态: '运行中', 批次: 3 } }],
  [
    '## 🚀 Größe\n**Zip:** 01234\n**SHA**: `61e9540`\n',
    { größe: { mark: '🚀', zip: '01234', sha: '61e9540' } },
  ],
  ['## Run\n- Status: idle\n- Last run: 12:30\n', { run: { status: 'idle', last_run: '12:30' } }],
  ['## Run\n- **A**:\n  - **B**: 1\n### Deep\n- x\n', { run: { a: { b: 1 }, deep: { items: ['x'] } } }],
  [
    '## Todo\n- [x] one\n- [ ] two\n',
    {
      todo: {
        items: [
          { text: 'one', done: true },
          { text: 'two', done: false },
        ],
      },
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
  ['# state\nrun:\n  status: idle\n', { title: 'state', run: { status: 'idle' } }],
  ['# Nightly job\n\nstate: blocked by PR #52\n', { title: 'Nightly job', state: 'blocked by PR #52' }],
  ['# 夜间任务\n\n状态: 等待 PR #52\n', { title: '夜间任务', 状态: '等待 PR #52' }],
  ['## Deploy ❌\n', { deploy: { mark: '❌' } }],
  [
    '## ⚠️ Deploy ✅\n- ✅ **Tests**: pass\n- **Lint ❌:** 3\n',
    { deploy: { mark: '⚠️ ✅', tests: '✅ pass', lint: '❌ 3' } },
  ],
  ['## ~~Old plan~~\nGone.\n## C++\n## C#\n', { '~~old_plan~~': { notes: 'Gone.' }, 'c++': {}, 'c#': {} }],
  ['- ~~**Old plan**: wait~~\n', { items: ['~~**Old plan**: wait~~'] }],
  ['**Done:**\n- login\n\n**Not done:**\n- billing\n', { done: ['login'], not_done: ['billing'] }],
  [
    'Done:\n\n- login\n\n**Next**\n1. billing\n\nLater\n- docs\n',
    { done: ['login'], next: ['billing'], later: ['docs'] },
  ],
  ['**Why:**\n\nIt was slow.\n\n**Log:**\n```\nok\n```\n', { why: 'It was slow.', log: '```\nok\n```' }],
  ['**Blockers:**\n\n**Next:** ship\n', { blockers: null, next: 'ship' }],
  [
    'These were checked by hand today:\n- login\n',
    { items: [{ text: 'These were checked by hand today:', details: ['login'] }] },
  ],
  [
    '**Status:** tests pass but the release is\nblocked until Monday.\n',
    { status: 'tests pass but the release is blocked until Monday.' },
  ],
  ['\n<!-- keep short -->\n---\nphase: 2\n---\n', { phase: 2, notes: '<!-- keep short -->' }],
  ['Status: idle\nOwner: docs\n---\n## A\n', { status: 'idle', owner: 'docs', a: {} }],
  ['---\n# Job\nSome words.\n\n---\n', { title: 'Job', notes: 'Some words.' }],
  ['> **Status**: idle\n\n**A**: 1 | **B**: 2\n', { status: 'idle', a: 1, b: 2 }],
  ['## A\n- x\n\n---\n*Last updated: 2026-01-02*\n', { a: { items: ['x'] }, last_updated: '2026-01-02' }],
  ['## A\n```\n<<<<<<< HEAD\n```\n', { a: { notes: '```\n<<<<<<< HEAD\n```' } }],
  [
    '**We agreed that nobody deploys on a Friday again:** ever\n\nThe problem is: time\n',
    { notes: '**We agreed that nobody deploys on a Friday again:** ever\n\nThe problem is: time' },
  ],
  ['- **2026-01-02**: shipped\n', { items: ['**2026-01-02**: shipped'] }],
  ['# Job\n```yaml\nrun: {n: 1}\n```\n', { title: 'Job', run: { n: 1 } }],
])('%j', (text, expected) => expect(read(text)).toEqual(expected));

test('a fault in YAML is reported at its line, not taken for prose', () => {
  expect(() => read('## A\n<<<<<<< HEAD\nx\n')).toThrow('STATE.md:2:1 has conflict markers');
  expect(() => read('---\na: 1\na: 2\n---\n')).toThrow('STATE.md:3:1 has a duplicate key');
});

/** Each @ becomes a word of its own, and each % a symbol. */
const SHAPES = [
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
  '## @ %',
  '**@ %:**',
  '**@**',
  '@:',
  '% **@**: @ %',
  '- % @: @',
  '**@**: @ | **@**: %',
  '> **@**: @ %',
  '*@: @*',
  '@ @ @ @ @ @:',
  '| @ % | Value |\n|-|-|\n| % @ | @ |',
  '| @ | @ |\n|-|-|',
  '',
  '',
  '\t@',
  '-',
  '## Lessons Learned',
  '## Idempotency Keys',
];

const documents = fc.array(fc.constantFrom(...SHAPES), { minLength: 1, maxLength: 12 }).map((lines) => {
  let count = 0;
  return `## Start\n${lines.join('\n')}\n`.replace(/[@%]/g, (kind) =>
    kind === '@' ? `w${count++}x` : String.fromCodePoint(0x1f400 + count++),
  );
});
const MANY = { numRuns: Number(process.env.RUNS ?? 3000) };

test('no word or symbol is ever dropped', () => {
  fc.assert(
    fc.property(documents, (text) => {
      const kept = toJson(parseMarkdownState('STATE.md', text));
      expect((text.match(/w\d+x|\p{So}/gu) ?? []).filter((word) => !kept.includes(word))).toEqual([]);
    }),
    MANY,
  );
});

test('a section has one shape, whatever stands in it', () => {
  fc.assert(
    fc.property(documents, (text) => {
      const body = text.replace('## Start\n', '');
      expect(parseMarkdownState('STATE.md', text).get('start')).toBeInstanceOf(Map);
      expect(
        parseMarkdownState('STATE.md', `## Lessons Learned\n${body}`).get('lessons_learned'),
      ).toBeInstanceOf(Array);
    }),
    MANY,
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
