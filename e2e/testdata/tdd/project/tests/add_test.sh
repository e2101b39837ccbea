#!/bin/sh
expect 3 add 1 2
