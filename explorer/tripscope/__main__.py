from tripscope.cli import main

raise SystemExit(main())
