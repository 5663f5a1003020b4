/*-------------------------------------------------------------------------
 *
 * partial.c
 *	  Pass unfinished groups from one aggregator to another.
 *
 * Each process, and each partition, aggregates by itself.  Its groups leave as parcels:
 * byteas that hold one tape segment each.  So do the pairs that count(DISTINCT) keeps.
 * Both sides must have the same keys, group columns and aggregates, in the same order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "aggregate/aggregator.h"
#include "compat.h"

/* The two sides may have different batch sizes. */
#define AJ_PARCEL_ROWS 1024

static AjTapeDeck *
deck_of(AjAggregator *aggregator)
{
	AjShipment *shipment = &aggregator->shipment;

	if (shipment->deck == NULL)
		shipment->deck =
			aj_tape_deck_create(aggregator->tables.budget, AJ_PARCEL_ROWS);
	return shipment->deck;
}

/* NULL for an aggregate without pairs. */
static AjGroups *
table_of(const AjAggregator *aggregator, int number)
{
	const AjGroupSet *set =
		&aggregator->sets[number / (aggregator->plan->naggregates + 1)];
	const int own = number % (aggregator->plan->naggregates + 1);

	return own == 0 ? set->groups : set->pairs[own - 1];
}

/* The table that has the next rows to be packed, or NULL. */
static AjGroups *
next_table(AjAggregator *aggregator)
{
	AjShipment *shipment = &aggregator->shipment;

	for (; shipment->table <
		   aggregator->nsets * (aggregator->plan->naggregates + 1);
		 shipment->table++)
	{
		AjGroups *table = table_of(aggregator, shipment->table);

		if (table == NULL)
			continue;
		if (shipment->nrows == 0)
			shipment->nrows =
				aj_groups_read(table, PG_INT32_MAX, &shipment->next_row);
		if (shipment->nrows > 0)
			return table;
		aj_groups_reset(table);
	}
	return NULL;
}

/* The next parcel, once all tuples are in, or NULL.  It lasts until the next call. */
bytea *
aj_aggregator_pack(AjAggregator *aggregator)
{
	AjShipment *shipment = &aggregator->shipment;
	AjGroups *table = next_table(aggregator);
	AjTapeDeck *deck = deck_of(aggregator);
	AjValues *columns;
	bytea *parcel;
	int n;

	MemoryContextReset(aggregator->values);
	if (table == NULL)
		return NULL;
	n = Min(shipment->nrows, AJ_PARCEL_ROWS);
	aj_fill_sequence(aggregator->rows, shipment->next_row, n);
	aj_groups_freeze(table, shipment->next_row, n);
	columns = aj_groups_columns(&table->store, aggregator->rows);
	n = aj_tape_pack(deck, shipment->table, columns, table->layout.ncolumns,
					 deck->ids, n);
	pfree(columns);
	shipment->next_row += n;
	shipment->nrows -= n;
	aggregator->ngroups +=
		shipment->table % (aggregator->plan->naggregates + 1) == 0 ? n : 0;

	parcel =
		MemoryContextAlloc(aggregator->values, VARHDRSZ + deck->buffer.len);
	SET_VARSIZE(parcel, VARHDRSZ + deck->buffer.len);
	memcpy(VARDATA(parcel), deck->buffer.data, deck->buffer.len);
	return parcel;
}

void
aj_aggregator_absorb(AjAggregator *aggregator, const bytea *parcel)
{
	AjTapeDeck *deck = deck_of(aggregator);
	const AjSegment segment = aj_tape_accept(deck, VARDATA_ANY(parcel));
	AjGroups *table = table_of(aggregator, segment.tag);
	AjStore rows;

	MemoryContextReset(aggregator->values);
	aj_store_init(&rows, &table->layout, aggregator->values);
	aj_tape_unpack(deck, &rows, segment.nrows);
	aj_groups_combine(table, &rows, aggregator->numbers);
}
