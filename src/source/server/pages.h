/*-------------------------------------------------------------------------
 *
 * pages.h
 *	  Pin cached pages quickly, and tell where they are ahead of need.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_PAGES_H
#define AJ_SOURCE_SERVER_PAGES_H

#include "storage/bufmgr.h"

#include "compat.h"
#include "store/batch.h"

/*
 * A reader of one table's or index's pages.  Its owner embeds it, zeroed but for the
 * relation and the strategy.  The hints belong to the backend, and outlast the query.
 */
typedef struct AjPages
{
	Relation relation;
	BufferAccessStrategy strategy;

	/*
	 * A page's buffer was last seen at hints[(base + block) & mask].  "hints" is NULL
	 * until enough cached pages have been read.
	 */
	Buffer *hints;
	uint32 base;
	uint32 mask;

	/* This is the last page's buffer number minus its block number. */
	uint32 distance;

	/* So many searches of the buffer table found the page cached, and so many did not. */
	int64 searches;
	int64 reads;
} AjPages;

extern Buffer aj_pages_pin(AjPages *pages, BlockNumber block);

static inline Buffer *
aj_pages_hint(const AjPages *pages, BlockNumber block)
{
	return &pages->hints[(pages->base + block) & pages->mask];
}

/*
 * Returns the buffer that the page may be in, or InvalidBuffer.  Without a hint it goes
 * by the last page, since pages that were read in together tend to lie together.
 */
static inline Buffer
aj_pages_guess(const AjPages *pages, BlockNumber block)
{
	Buffer buffer;

	if (pages->hints == NULL)
		return InvalidBuffer;
	buffer = *aj_pages_hint(pages, block);
	if (buffer == InvalidBuffer && block + pages->distance <= (uint32) NBuffers)
		buffer = (Buffer) (block + pages->distance);
	return buffer;
}

/*
 * Returns where the page may be, or NULL.  It is neither pinned nor locked, so whatever
 * is read there may serve only to prefetch.
 */
static inline const char *
aj_pages_peek(const AjPages *pages, BlockNumber block)
{
	const Buffer buffer = aj_pages_guess(pages, block);

	return buffer != InvalidBuffer ?
			   BufferBlocks + (Size) (buffer - 1) * BLCKSZ :
			   NULL;
}

/*
 * Returns what aj_pages_peek() does, and starts to load what pinning the page will touch.
 */
static inline const char *
aj_pages_prefetch(const AjPages *pages, BlockNumber block)
{
	const Buffer buffer = aj_pages_guess(pages, block);
	const char *page = aj_pages_peek(pages, block);

	if (page != NULL)
	{
		aj_prefetch(GetBufferDescriptor(buffer - 1));
		aj_prefetch(page);
	}
	return page;
}

static inline void
aj_prefetch_range(const char *start, Size bytes)
{
	for (Size offset = 0; offset < bytes; offset += AJ_CACHE_LINE)
		aj_prefetch(start + offset);
}

#endif
