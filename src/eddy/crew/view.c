/*-------------------------------------------------------------------------
 *
 * view.c
 *	  Tell another process which rows of each input are left.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/crew/crew.h"
#include "eddy/drive/drive.h"
#include "eddy/spill/spill.h"
#include "parallel/shared.h"

/* Shared memory may take this much however small the budget is. */
#define AJ_LEAST_SHARED_ROOM (1024.0 * 1024)

typedef enum AjViewKind
{
	AJ_VIEW_WHOLE, /* all rows, to be scanned or looked up as the taker sees fit */
	AJ_VIEW_RANGE, /* the same between two TIDs */
	AJ_VIEW_STEM,
	AJ_VIEW_FILES,
	AJ_VIEW_NONE /* there is no telling */
} AjViewKind;

typedef struct AjIndexView
{
	AjSet keys;
	dsa_pointer copy;
} AjIndexView;

typedef struct AjFileView
{
	uint32 name;
	double rows;
	double bytes;
} AjFileView;

typedef struct AjView
{
	AjViewKind kind;
	int route_input; /* what the offerer's route has in this input's place */
	bool has_retired;

	uint64 last_tid;
	uint64 end_page;
	BlockNumber pages;

	dsa_pointer stem;
	double stem_bytes;
	dsa_pointer dead;
	uint32 ndead;

	AjSet spill_keys;
	int spill_bits;

	dsa_pointer items; /* indexes or files */
	int nitems;
} AjView;

static bool
has_loop_with_conditions(const AjPlanInput *input)
{
	for (int i = 0; i < input->nloops; i++)
	{
		if (!aj_set_is_empty(input->loops[i].enforced))
			return true;
	}
	return false;
}

static AjViewKind
kind_to_drive(const AjInput *input)
{
	const bool has_own_files =
		input->spill && input->spill->top.parts[0].rows.files == NULL;

	/* The taker would have to do without lookups that no hash index stands in for. */
	if (input->has_retired && input->model->can_look_up &&
		has_loop_with_conditions(input->plan))
		return AJ_VIEW_NONE;
	if (input->scan->exhausted && !has_own_files)
		return input->spill ? AJ_VIEW_FILES : AJ_VIEW_STEM;
	if (!input->has_retired)
		return AJ_VIEW_WHOLE;
	return input->plan->has_tids && input->retired.in_order &&
				   input->model->can_look_up ?
			   AJ_VIEW_RANGE :
			   AJ_VIEW_NONE;
}

/* To build an input takes only the SteMs whose keys filter it. */
static AjViewKind
kind_of(AjEddy *eddy, const AjInput *input, int offered, bool to_drive)
{
	if (input->number == offered)
		return AJ_VIEW_WHOLE;
	if (to_drive)
		return kind_to_drive(input);
	aj_set_foreach(key, eddy->plan->inputs[offered].keys)
	{
		if (eddy->filter_sources[key] == input->number)
			return AJ_VIEW_STEM;
	}
	return AJ_VIEW_WHOLE;
}

static bool
has_room(AjEddy *eddy, double bytes)
{
	AjBoard *board = &eddy->crew->board;

	return (double) aj_board_kept_bytes(board) + bytes <=
		   Max(eddy->budget.limit * (aj_board_members(board) - 1),
			   AJ_LEAST_SHARED_ROOM);
}

/*
 * What views for an offer of this input would add to shared memory; negative if there
 * can be none.
 */
double
aj_views_bytes(AjEddy *eddy, int offered, bool to_drive)
{
	double bytes = 0;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjStem *stem = eddy->inputs[i].stem;
		AjViewKind kind = kind_of(eddy, &eddy->inputs[i], offered, to_drive);

		if (kind == AJ_VIEW_NONE)
			return -1;
		if (kind == AJ_VIEW_STEM && !DsaPointerIsValid(stem->copy))
			bytes += (double) aj_store_bytes(&stem->store);
	}
	return has_room(eddy, bytes) ? bytes : -1;
}

/* The cost of the scans that whoever drives with this input's rows must begin anew. */
double
aj_views_repeated_cost(AjEddy *eddy, int offered)
{
	double cost = 0;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (i != offered && kind_to_drive(&eddy->inputs[i]) == AJ_VIEW_WHOLE)
			cost += eddy->inputs[i].model->sunk_cost;
	}
	return cost;
}

static dsa_pointer
share_bytes(AjBoard *board, const void *data, Size bytes)
{
	dsa_pointer pointer;

	if (bytes == 0)
		return InvalidDsaPointer;
	pointer = dsa_allocate_extended(board->area, bytes, DSA_ALLOC_HUGE);
	memcpy(dsa_get_address(board->area, pointer), data, bytes);
	aj_board_keep(board, pointer, bytes);
	return pointer;
}

static void
count_borrowed(AjEddy *eddy, AjStem *stem, double bytes)
{
	stem->borrowed_bytes += bytes;
	eddy->budget.shared += bytes;
	aj_budget_measure(&eddy->budget);
}

static void
export_rows(AjEddy *eddy, AjInput *input)
{
	AjBoard *board = &eddy->crew->board;
	AjStem *stem = input->stem;

	stem->copy = aj_store_export(&stem->store, 0, stem->store.nrows,
								 aj_role_keeps_unmatched(input->plan->role),
								 board->area, &stem->copy_bytes);
	aj_board_keep(board, stem->copy, stem->copy_bytes);
	input->counts.shared_bytes += (double) stem->copy_bytes;
}

/*
 * For a SteM that is complete just now, and not the driver's.  Nothing points into it
 * before it has an index.
 */
void
aj_view_move_stem(AjEddy *eddy, AjInput *input)
{
	AjStem *stem = input->stem;
	const double bytes = (double) aj_store_bytes(&stem->store);

	if (stem->indexes != NIL || aj_has_streams(eddy) ||
		aj_board_members(&eddy->crew->board) < 2 ||
		!aj_sharing_moves_stem(&eddy->policy, bytes) || !has_room(eddy, bytes))
		return;
	export_rows(eddy, input);
	aj_store_borrow(&stem->store, eddy->crew->board.area, stem->copy, 0,
					AJ_MAX_ROWS);
	count_borrowed(eddy, stem, (double) stem->copy_bytes);
}

static AjKeys
describe_keys(AjInput *input, AjSet keys)
{
	AjKeys result = {.parts = palloc(sizeof(AjKeyPart) * aj_set_count(keys))};

	aj_set_foreach(key, keys)
		result.parts[result.nparts++].type = &input->schema->keys[key]->type;
	return result;
}

static void
export_index(AjEddy *eddy, AjInput *input, AjStemIndex *entry)
{
	AjBoard *board = &eddy->crew->board;
	const AjStore *store = &input->stem->store;
	AjKeys keys = describe_keys(input, entry->keys);
	Size bytes;

	entry->copy =
		aj_hash_index_export(entry->index, store, &keys, board->area, &bytes);
	if (DsaPointerIsValid(entry->copy))
	{
		aj_board_keep(board, entry->copy, bytes);
		aj_hash_index_borrow(entry->index, store, &keys, board->area,
							 entry->copy);
		count_borrowed(eddy, input->stem, (double) bytes);
		input->counts.shared_bytes += (double) bytes;
	}
	pfree(keys.parts);
}

static void
export_stem(AjEddy *eddy, AjInput *input, bool to_drive, AjView *view)
{
	AjBoard *board = &eddy->crew->board;
	AjStem *stem = input->stem;
	AjIndexView *indexes;
	ListCell *cell;

	if (!DsaPointerIsValid(stem->copy))
		export_rows(eddy, input);
	view->stem = stem->copy;
	view->stem_bytes = Max(stem->borrowed_bytes, (double) stem->copy_bytes);
	if (!to_drive)
		return;
	indexes = palloc(sizeof(AjIndexView) * list_length(stem->indexes));
	foreach(cell, stem->indexes)
	{
		AjStemIndex *entry = lfirst(cell);

		if (!DsaPointerIsValid(entry->copy) &&
			entry->index->nentries == stem->store.nrows)
			export_index(eddy, input, entry);
		if (DsaPointerIsValid(entry->copy))
			indexes[view->nitems++] = (AjIndexView){entry->keys, entry->copy};
	}
	view->items =
		share_bytes(board, indexes, sizeof(AjIndexView) * view->nitems);
	pfree(indexes);
	view->stem_bytes = Max(stem->borrowed_bytes, view->stem_bytes);

	/* Rows that only lack partners would cost more to tell of than to meet. */
	view->ndead = stem->nremoved > 0 ? stem->ndead : 0;
	view->dead =
		share_bytes(board, stem->dead_rows, sizeof(uint32) * view->ndead);
}

static void
export_files(AjEddy *eddy, const AjSpill *spill, AjView *view)
{
	AjFileView *files =
		palloc(sizeof(AjFileView) * aj_partition_count(&spill->top));

	view->spill_keys = spill->keys;
	view->spill_bits = spill->top.bits;
	for (; view->nitems < aj_partition_count(&spill->top); view->nitems++)
	{
		AjTape *tape = &spill->top.parts[view->nitems].rows;

		aj_tape_export(tape);
		files[view->nitems] = (AjFileView){tape->name, tape->rows, tape->bytes};
	}
	view->items = share_bytes(&eddy->crew->board, files,
							  sizeof(AjFileView) * view->nitems);
	pfree(files);
}

static void
export_range(AjInput *input, AjView *view)
{
	view->pages = *aj_heap_scan_sizes(input->scan);
	view->last_tid = input->retired.last;
	view->end_page = aj_heap_scan_unread(input->scan).end;
}

/* aj_views_bytes() must have agreed. */
dsa_pointer
aj_views_export(AjEddy *eddy, int offered, bool to_drive)
{
	const int ninputs = eddy->plan->ninputs;
	AjView *views = palloc(sizeof(AjView) * ninputs);
	dsa_pointer pointer;

	for (int i = 0; i < ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		views[i] = (AjView){kind_of(eddy, input, offered, to_drive),
							eddy->policy.route.order[i], input->has_retired};
		if (views[i].kind == AJ_VIEW_STEM)
			export_stem(eddy, input, to_drive, &views[i]);
		else if (views[i].kind == AJ_VIEW_FILES)
			export_files(eddy, input->spill, &views[i]);
		else if (views[i].kind == AJ_VIEW_RANGE)
			export_range(input, &views[i]);
	}
	pointer = share_bytes(&eddy->crew->board, views, sizeof(AjView) * ninputs);
	pfree(views);
	aj_eddy_lap_preparing(eddy, 0);
	return pointer;
}

/* The inputs whose SteMs have the rows that some views are of. */
AjSet
aj_views_held(AjEddy *eddy, dsa_pointer pointer)
{
	const AjView *views = dsa_get_address(eddy->crew->board.area, pointer);
	AjSet held = AJ_EMPTY_SET;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (views[i].kind == AJ_VIEW_STEM &&
			views[i].stem == eddy->inputs[i].stem->copy)
			aj_set_add(&held, i);
	}
	return held;
}

static void
import_index(AjEddy *eddy, AjInput *input, const AjIndexView *view)
{
	AjStemIndex *entry = aj_stem_add_index(input->stem, view->keys);
	AjProbeModel *probe =
		aj_model_probe(&eddy->policy.model, input->number, view->keys);
	AjKeys keys = describe_keys(input, view->keys);

	entry->copy = view->copy;
	aj_hash_index_borrow(entry->index, &input->stem->store, &keys,
						 eddy->crew->board.area, view->copy);
	pfree(keys.parts);
	probe->hashed = true;
	probe->distinct = entry->index->lists == NULL;
}

/* The input has that many rows, as if its scan had ended. */
static void
end_scan(AjInput *input, const AjView *view, double rows)
{
	input->scan->exhausted = input->model->exhausted = true;
	input->model->read = input->model->kept = Max(rows, 1);
	input->model->stored = rows - view->ndead;
	input->has_retired = view->has_retired;
	if (view->has_retired)
		aj_retire_end_lookups(input);
}

static void
import_stem(AjEddy *eddy, AjInput *input, const AjView *view)
{
	dsa_area *area = eddy->crew->board.area;
	AjStem *stem = input->stem;
	const uint32 *dead = dsa_get_address(area, view->dead);
	const AjIndexView *indexes = dsa_get_address(area, view->items);

	if (stem->copy != view->stem)
	{
		stem->copy = view->stem;
		aj_store_borrow(&stem->store, area, view->stem, 0, AJ_MAX_ROWS);
		count_borrowed(eddy, stem, view->stem_bytes);
	}
	for (int i = 0; i < view->nitems; i++)
	{
		if (aj_stem_find_index(stem, indexes[i].keys) == NULL)
			import_index(eddy, input, &indexes[i]);
	}
	for (uint32 i = 0; i < view->ndead; i++)
		aj_stem_remove(stem, dead[i]);
	aj_retire_out_of_order(input);
	end_scan(input, view, stem->store.nrows);
}

static void
import_files(AjEddy *eddy, AjInput *input, const AjView *view)
{
	AjBoard *board = &eddy->crew->board;
	const AjFileView *files = dsa_get_address(board->area, view->items);
	AjSpill *spill =
		aj_spill_create(eddy, input, view->spill_keys, view->spill_bits);
	double rows = 0;

	for (int p = 0; p < view->nitems; p++)
	{
		AjTape *tape = &spill->top.parts[p].rows;

		*tape = (AjTape){.rows = files[p].rows,
						 .bytes = files[p].bytes,
						 .files = &board->shared->files.fs,
						 .name = files[p].name};
		aj_tape_borrow(tape);
		rows += tape->rows;
	}
	end_scan(input, view, rows);
}

static void
import_range(AjInput *input, const AjView *view)
{
	aj_heap_scan_seek(
		input->scan, &view->pages,
		(AjPageRange){aj_tid_block(view->last_tid), view->end_page},
		view->last_tid);
	aj_retire_outside(input, view->last_tid, view->end_page);
}

/* The eddy must have started again, keeping only what aj_views_held() returned. */
void
aj_views_import(AjEddy *eddy, dsa_pointer pointer)
{
	const AjView *views = dsa_get_address(eddy->crew->board.area, pointer);

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		eddy->policy.route.order[i] = views[i].route_input;
		input->is_recounted = true;
		if (views[i].kind == AJ_VIEW_STEM)
			import_stem(eddy, input, &views[i]);
		else if (views[i].kind == AJ_VIEW_FILES)
			import_files(eddy, input, &views[i]);
		else if (views[i].kind == AJ_VIEW_RANGE)
			import_range(input, &views[i]);
	}
}
