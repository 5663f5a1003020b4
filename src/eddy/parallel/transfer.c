/*-------------------------------------------------------------------------
 *
 * transfer.c
 *	  Tell another process which rows of each input are left.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/parallel/parallel.h"
#include "parallel/shared.h"

/* Shared memory may take this much however small the budget is. */
#define AJ_LEAST_SHARED_ROOM (1024.0 * 1024)

/* These are the ways in which an input's remaining rows can be described. */
typedef enum AjTransferKind
{
	/* All rows remain, to be scanned or looked up as the taker sees fit. */
	AJ_TRANSFER_WHOLE,

	/* The rows between two TIDs remain, and may also be scanned or looked up. */
	AJ_TRANSFER_RANGE,

	/* The rows are those of a complete SteM in shared memory. */
	AJ_TRANSFER_STEM,

	/* The rows are in the shared files of a spilled input. */
	AJ_TRANSFER_FILES,

	/* The rows cannot be described, so no offer can be made. */
	AJ_TRANSFER_NONE
} AjTransferKind;

/* This locates the shared copy of a SteM's hash index on some keys. */
typedef struct AjIndexCopy
{
	AjSet keys;
	dsa_pointer copy;
} AjIndexCopy;

/* This describes the shared file of one partition of a spilled input. */
typedef struct AjSharedFile
{
	uint32 name;
	double rows;
	double bytes;
} AjSharedFile;

/*
 * The description of one input's remaining rows.  An offerer writes an array of these to
 * shared memory, with one for each input.  It never changes, and lasts until the scan ends.
 */
typedef struct AjTransfer
{
	AjTransferKind kind;

	/* The offerer's route has this input at the position that this element has. */
	int route_input;

	/* Some of the input's rows have retired. */
	bool has_retired;

	/* A range lies after "last_tid" and before "end_page", in a table of "pages" pages. */
	uint64 last_tid;
	uint64 end_page;
	BlockNumber pages;

	/* A SteM has this copy of its rows, less those whose numbers are listed in "dead". */
	dsa_pointer stem;
	double stem_bytes;
	dsa_pointer dead;
	uint32 ndead;

	/* Files are partitioned by so many bits of these keys' hash. */
	AjSet spill_keys;
	int spill_bits;

	/* This is an array of AjIndexCopy for a SteM, or of AjSharedFile for files. */
	dsa_pointer items;
	int nitems;
} AjTransfer;

static bool
has_param_scan_with_conditions(const AjPlanInput *input)
{
	for (int i = 0; i < input->nparam_scans; i++)
	{
		if (!aj_set_is_empty(input->param_scans[i].enforced))
			return true;
	}
	return false;
}

static AjTransferKind
kind_to_drive(const AjEddy *eddy, const AjInput *input)
{
	const bool has_own_files =
		input->spill && input->spill->top.parts[0].rows.files == NULL;

	/*
	 * With rows retired, the taker might have to do without lookups.  But no hash index
	 * can stand in for a parameterised scan that enforces conditions.
	 */
	if (input->remaining->has_retired && aj_input_can_look_up(eddy, input) &&
		has_param_scan_with_conditions(input->plan))
		return AJ_TRANSFER_NONE;
	if (input->scan->exhausted && !has_own_files)
		return input->spill ? AJ_TRANSFER_FILES : AJ_TRANSFER_STEM;
	if (!input->remaining->has_retired)
		return AJ_TRANSFER_WHOLE;
	return input->plan->has_tids && input->remaining->retired.in_order &&
				   aj_input_can_look_up(eddy, input) ?
			   AJ_TRANSFER_RANGE :
			   AJ_TRANSFER_NONE;
}

/*
 * Returns how an input is described in an offer of the input "offered".  A task of
 * building needs only the SteMs whose keys filter the offered input.
 */
static AjTransferKind
kind_of(AjEddy *eddy, const AjInput *input, int offered, bool to_drive)
{
	if (input->number == offered)
		return AJ_TRANSFER_WHOLE;
	if (to_drive)
		return kind_to_drive(eddy, input);
	aj_set_foreach(key, eddy->plan->inputs[offered].keys)
	{
		if (eddy->filter_sources[key] == input->number)
			return AJ_TRANSFER_STEM;
	}
	return AJ_TRANSFER_WHOLE;
}

static bool
has_room(AjEddy *eddy, double bytes)
{
	AjWorkQueue *queue = &eddy->parallel->queue;

	return (double) aj_queue_kept_bytes(queue) + bytes <=
		   Max(eddy->budget.limit * (aj_queue_members(queue) - 1),
			   AJ_LEAST_SHARED_ROOM);
}

/*
 * Returns the bytes that describing the remaining rows for an offer of this input would
 * add to shared memory.  The result is negative if they cannot be described, or do not
 * fit.
 */
double
aj_transfer_bytes(AjEddy *eddy, int offered, bool to_drive)
{
	double bytes = 0;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjStem *stem = eddy->inputs[i].stem;
		AjTransferKind kind =
			kind_of(eddy, &eddy->inputs[i], offered, to_drive);

		if (kind == AJ_TRANSFER_NONE)
			return -1;
		if (kind == AJ_TRANSFER_STEM && !DsaPointerIsValid(stem->copy))
			bytes += (double) aj_store_bytes(&stem->store);
	}
	return has_room(eddy, bytes) ? bytes : -1;
}

/* Returns the cost of the scans that a taker of this driver's rows must begin anew. */
double
aj_transfer_repeated_cost(AjEddy *eddy, int offered)
{
	double cost = 0;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (i != offered &&
			kind_to_drive(eddy, &eddy->inputs[i]) == AJ_TRANSFER_WHOLE)
			cost += eddy->inputs[i].model->sunk_cost;
	}
	return cost;
}

static dsa_pointer
share_bytes(AjWorkQueue *queue, const void *data, Size bytes)
{
	dsa_pointer pointer;

	if (bytes == 0)
		return InvalidDsaPointer;
	pointer = dsa_allocate_extended(queue->area, bytes, DSA_ALLOC_HUGE);
	memcpy(dsa_get_address(queue->area, pointer), data, bytes);
	aj_queue_keep(queue, pointer, bytes);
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
	AjWorkQueue *queue = &eddy->parallel->queue;
	AjStem *stem = input->stem;

	/* What is in shared memory never changes, so the SteM must be complete. */
	Assert(input->scan->exhausted && !DsaPointerIsValid(stem->copy));
	stem->copy = aj_store_export(&stem->store, 0, stem->store.nrows,
								 aj_role_keeps_unmatched(input->plan->role),
								 queue->area, &stem->copy_bytes);
	aj_queue_keep(queue, stem->copy, stem->copy_bytes);
	input->counts.shared_bytes += (double) stem->copy_bytes;
}

/*
 * Moves a SteM's rows to shared memory, if that pays.  The SteM must have just been
 * completed, and not be the driver's.  The rows can move only while it has no index,
 * since nothing points into them until then.
 */
void
aj_transfer_move_stem(AjEddy *eddy, AjInput *input)
{
	AjStem *stem = input->stem;
	const double bytes = (double) aj_store_bytes(&stem->store);

	if (stem->indexes != NIL || !aj_eddy_allows(eddy, AJ_FEATURE_MOVE_STEM) ||
		aj_queue_members(&eddy->parallel->queue) < 2 ||
		!aj_sharing_moves_stem(&eddy->policy, bytes) || !has_room(eddy, bytes))
		return;
	export_rows(eddy, input);
	aj_store_borrow(&stem->store, eddy->parallel->queue.area, stem->copy, 0,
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
	AjWorkQueue *queue = &eddy->parallel->queue;
	const AjStore *store = &input->stem->store;
	AjKeys keys = describe_keys(input, entry->keys);
	Size bytes;

	entry->copy =
		aj_hash_index_export(entry->index, store, &keys, queue->area, &bytes);
	if (DsaPointerIsValid(entry->copy))
	{
		aj_queue_keep(queue, entry->copy, bytes);
		aj_hash_index_borrow(entry->index, store, &keys, queue->area,
							 entry->copy);
		count_borrowed(eddy, input->stem, (double) bytes);
		input->counts.shared_bytes += (double) bytes;
	}
	pfree(keys.parts);
}

static void
export_stem(AjEddy *eddy, AjInput *input, bool to_drive, AjTransfer *transfer)
{
	AjWorkQueue *queue = &eddy->parallel->queue;
	AjStem *stem = input->stem;
	AjIndexCopy *indexes;
	ListCell *cell;

	if (!DsaPointerIsValid(stem->copy))
		export_rows(eddy, input);
	transfer->stem = stem->copy;
	transfer->stem_bytes = Max(stem->borrowed_bytes, (double) stem->copy_bytes);
	if (!to_drive)
		return;
	indexes = palloc(sizeof(AjIndexCopy) * list_length(stem->indexes));
	foreach(cell, stem->indexes)
	{
		AjStemIndex *entry = lfirst(cell);

		if (!DsaPointerIsValid(entry->copy) &&
			entry->index->nentries == stem->store.nrows)
			export_index(eddy, input, entry);
		if (DsaPointerIsValid(entry->copy))
			indexes[transfer->nitems++] =
				(AjIndexCopy){entry->keys, entry->copy};
	}
	transfer->items =
		share_bytes(queue, indexes, sizeof(AjIndexCopy) * transfer->nitems);
	pfree(indexes);
	transfer->stem_bytes = Max(stem->borrowed_bytes, transfer->stem_bytes);

	/*
	 * Dead rows are listed only if some have retired.  Those that merely lack matches
	 * would cost more to tell of than to meet.
	 */
	transfer->ndead = stem->nremoved > 0 ? stem->ndead : 0;
	transfer->dead =
		share_bytes(queue, stem->dead_rows, sizeof(uint32) * transfer->ndead);
}

static void
export_files(AjEddy *eddy, const AjSpill *spill, AjTransfer *transfer)
{
	AjSharedFile *files =
		palloc(sizeof(AjSharedFile) * aj_partition_count(&spill->top));

	transfer->spill_keys = spill->keys;
	transfer->spill_bits = spill->top.bits;
	for (; transfer->nitems < aj_partition_count(&spill->top);
		 transfer->nitems++)
	{
		AjTape *tape = &spill->top.parts[transfer->nitems].rows;

		aj_tape_export(tape);
		files[transfer->nitems] =
			(AjSharedFile){tape->name, tape->rows, tape->bytes};
	}
	transfer->items = share_bytes(&eddy->parallel->queue, files,
								  sizeof(AjSharedFile) * transfer->nitems);
	pfree(files);
}

static void
export_range(AjInput *input, AjTransfer *transfer)
{
	transfer->pages = *input->scan->methods->sizes(input->scan);
	transfer->last_tid = input->remaining->retired.last;
	transfer->end_page = input->scan->methods->unread(input->scan).end;
}

/*
 * Describes all inputs' remaining rows in shared memory, and returns the array of
 * AjTransfer.  aj_transfer_bytes() must have found that this can be done.
 */
dsa_pointer
aj_transfer_export(AjEddy *eddy, int offered, bool to_drive)
{
	const int ninputs = eddy->plan->ninputs;
	const int *order = aj_ask_order(eddy);
	AjTransfer *transfers = palloc(sizeof(AjTransfer) * ninputs);
	dsa_pointer pointer;

	for (int i = 0; i < ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		transfers[i] = (AjTransfer){kind_of(eddy, input, offered, to_drive),
									order[i], input->remaining->has_retired};
		Assert(transfers[i].kind != AJ_TRANSFER_NONE);
		if (transfers[i].kind == AJ_TRANSFER_STEM)
			export_stem(eddy, input, to_drive, &transfers[i]);
		else if (transfers[i].kind == AJ_TRANSFER_FILES)
			export_files(eddy, input->spill, &transfers[i]);
		else if (transfers[i].kind == AJ_TRANSFER_RANGE)
			export_range(input, &transfers[i]);
	}
	pointer = share_bytes(&eddy->parallel->queue, transfers,
						  sizeof(AjTransfer) * ninputs);
	pfree(transfers);
	aj_eddy_lap_preparing(eddy, 0);
	return pointer;
}

/* Returns the inputs whose SteMs already have the rows that a description refers to. */
AjSet
aj_transfer_held(AjEddy *eddy, dsa_pointer pointer)
{
	const AjTransfer *transfers =
		dsa_get_address(eddy->parallel->queue.area, pointer);
	AjSet held = AJ_EMPTY_SET;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (transfers[i].kind == AJ_TRANSFER_STEM &&
			transfers[i].stem == eddy->inputs[i].stem->copy)
			aj_set_add(&held, i);
	}
	return held;
}

static void
import_index(AjEddy *eddy, AjInput *input, const AjIndexCopy *shared)
{
	AjStemIndex *entry = aj_stem_add_index(input->stem, shared->keys);
	AjProbeModel *probe =
		aj_model_probe(&eddy->policy.model, input->number, shared->keys);
	AjKeys keys = describe_keys(input, shared->keys);

	entry->copy = shared->copy;
	aj_hash_index_borrow(entry->index, &input->stem->store, &keys,
						 eddy->parallel->queue.area, shared->copy);
	pfree(keys.parts);
	probe->hashed = true;
	probe->distinct = entry->index->lists == NULL;
}

/* Makes the input's stored rows all that remains of it, as if its scan had ended. */
static void
end_scan(AjEddy *eddy, AjInput *input, const AjTransfer *transfer, double rows)
{
	aj_remaining_adopt_stored(eddy, input, transfer->has_retired);
	input->model->read = input->model->kept = Max(rows, 1);
	input->model->stored = rows - transfer->ndead;
}

static void
import_stem(AjEddy *eddy, AjInput *input, const AjTransfer *transfer)
{
	dsa_area *area = eddy->parallel->queue.area;
	AjStem *stem = input->stem;
	const uint32 *dead = dsa_get_address(area, transfer->dead);
	const AjIndexCopy *indexes = dsa_get_address(area, transfer->items);

	if (stem->copy != transfer->stem)
	{
		stem->copy = transfer->stem;
		aj_store_borrow(&stem->store, area, transfer->stem, 0, AJ_MAX_ROWS);
		count_borrowed(eddy, stem, transfer->stem_bytes);
	}
	for (int i = 0; i < transfer->nitems; i++)
	{
		if (aj_stem_find_index(stem, indexes[i].keys) == NULL)
			import_index(eddy, input, &indexes[i]);
	}
	for (uint32 i = 0; i < transfer->ndead; i++)
		aj_stem_remove(stem, dead[i]);
	aj_remaining_shuffle(input);
	end_scan(eddy, input, transfer, stem->store.nrows);
}

static void
import_files(AjEddy *eddy, AjInput *input, const AjTransfer *transfer)
{
	AjWorkQueue *queue = &eddy->parallel->queue;
	const AjSharedFile *files = dsa_get_address(queue->area, transfer->items);
	AjSpill *spill = aj_spill_create(eddy, input, transfer->spill_keys,
									 transfer->spill_bits);
	double rows = 0;

	for (int p = 0; p < transfer->nitems; p++)
	{
		AjTape *tape = &spill->top.parts[p].rows;

		*tape = (AjTape){.rows = files[p].rows,
						 .bytes = files[p].bytes,
						 .files = &queue->shared->files.fs,
						 .name = files[p].name};
		aj_tape_borrow(tape);
		rows += tape->rows;
	}
	end_scan(eddy, input, transfer, rows);
}

static void
import_range(AjEddy *eddy, AjInput *input, const AjTransfer *transfer)
{
	aj_remaining_adopt_pages(
		eddy, input, &transfer->pages,
		(AjPageRange){aj_tid_block(transfer->last_tid), transfer->end_page},
		transfer->last_tid);
}

/*
 * Makes the eddy hold just the rows of a description.  It must have started again,
 * keeping only the SteMs of the inputs that aj_transfer_held() returned.
 */
void
aj_transfer_import(AjEddy *eddy, dsa_pointer pointer, bool to_drive)
{
	const AjTransfer *transfers =
		dsa_get_address(eddy->parallel->queue.area, pointer);

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		/* A route begins with the driver, which a task of building does not change. */
		if (to_drive)
			eddy->policy.route.order[i] = transfers[i].route_input;
		input->is_recounted = true;
		if (transfers[i].kind == AJ_TRANSFER_STEM)
			import_stem(eddy, input, &transfers[i]);
		else if (transfers[i].kind == AJ_TRANSFER_FILES)
			import_files(eddy, input, &transfers[i]);
		else if (transfers[i].kind == AJ_TRANSFER_RANGE)
			import_range(eddy, input, &transfers[i]);
	}
}
