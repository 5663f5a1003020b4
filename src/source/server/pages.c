/*-------------------------------------------------------------------------
 *
 * pages.c
 *	  Pin cached pages quickly, and tell where they are ahead of need.
 *
 * Searching the server's buffer table misses the processor's cache several times, and
 * each miss waits for the one before.  So a backend notes the buffer in which it has seen
 * each page.  That is only a hint: the server checks it when the buffer is pinned.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"

#include "source/server/pages.h"

/* A reader of fewer pages does without hints. */
#define AJ_UNHINTED_PAGES 8

/* The array of hints has a place for each buffer, up to this many. */
#define AJ_MOST_HINTS (1 << 22)

/* A search of the buffer table takes as long as looking at this many buffers in a row. */
#define AJ_BUFFERS_PER_SEARCH 64

#define AJ_HINTED_FILE_BITS 9

/* Files take turns to get a stretch of the hints, which form a ring. */
typedef struct AjStretch
{
	Oid file;
	uint32 base;
	BlockNumber pages;
} AjStretch;

static Buffer *hints;
static AjStretch stretches[1 << AJ_HINTED_FILE_BITS];
static uint32 next_base;

static void
attach_hints(AjPages *pages)
{
	const uint32 size = pg_nextpower2_32(Min(NBuffers, AJ_MOST_HINTS));
	const Oid file = aj_relation_file(pages->relation);
	const BlockNumber npages = RelationGetNumberOfBlocks(pages->relation);
	AjStretch *stretch = &stretches[file % lengthof(stretches)];

	/* Unlike palloc0(), this takes memory only as it is used. */
	if (hints == NULL)
		hints = calloc(size, sizeof(Buffer));
	if (stretch->file != file || stretch->pages < npages)
	{
		*stretch = (AjStretch){file, next_base, npages + npages / 16};
		next_base += stretch->pages;
	}
	pages->hints = hints;
	pages->base = stretch->base;
	pages->mask = size - 1;
}

/*
 * Notes all cached pages of the relation.  The buffers' tags are read without their
 * locks, which is good enough for a hint.
 */
static void
survey_buffers(AjPages *pages)
{
	const Oid file = aj_relation_file(pages->relation);

	for (int i = 0; i < NBuffers; i++)
	{
		const BufferDesc *buffer = GetBufferDescriptor(i);

		CHECK_FOR_INTERRUPTS();
		if (aj_buffer_file(buffer) == file &&
			buffer->tag.forkNum == MAIN_FORKNUM)
			*aj_pages_hint(pages, buffer->tag.blockNum) = i + 1;
	}
}

/*
 * Pinning by a hint does not count as a use.  So a page that has few uses to its credit
 * is pinned in the usual way, which keeps it from being evicted.
 */
static inline bool
pin_by_hint(const AjPages *pages, BlockNumber block, Buffer buffer)
{
	BufferDesc *descriptor = GetBufferDescriptor(buffer - 1);

	if (descriptor->tag.blockNum != block ||
		BUF_STATE_GET_USAGECOUNT(pg_atomic_read_u32(&descriptor->state)) <
			(pages->strategy ? 1 : 2) ||
		!aj_pin_if_holding(pages->relation, block, buffer))
		return false;
	pgstat_count_buffer_read(pages->relation);
	pgstat_count_buffer_hit(pages->relation);
	aj_count_io_hit(pages->strategy);
	return true;
}

static Buffer
pin_by_search(AjPages *pages, BlockNumber block)
{
	const int64 hits =
		pgBufferUsage.shared_blks_hit + pgBufferUsage.local_blks_hit;
	const Buffer buffer = ReadBufferExtended(
		pages->relation, MAIN_FORKNUM, block, RBM_NORMAL, pages->strategy);

	if (pgBufferUsage.shared_blks_hit + pgBufferUsage.local_blks_hit == hits)
		pages->reads++;
	else if (BufferIsLocal(buffer))
		return buffer;
	else if (++pages->searches == AJ_UNHINTED_PAGES)
		attach_hints(pages);
	else if (pages->searches == NBuffers / AJ_BUFFERS_PER_SEARCH &&
			 pages->hints != NULL)
		survey_buffers(pages);
	return buffer;
}

Buffer
aj_pages_pin(AjPages *pages, BlockNumber block)
{
	Buffer buffer = aj_pages_guess(pages, block);

	if (buffer == InvalidBuffer || !pin_by_hint(pages, block, buffer))
		buffer = pin_by_search(pages, block);
	if (pages->hints != NULL)
	{
		*aj_pages_hint(pages, block) = buffer;
		pages->distance = buffer - block;
	}
	return buffer;
}
